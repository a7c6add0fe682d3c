/*
 * Storms in which one address keeps changing its meaning. Each is COUNT steps, one at a time. The
 * program is built twice, with WORK as work_a and work_b, as are the plugins ./a.so and ./b.so.
 *
 *   storm fork COUNT        each child works in plugin a or b, where its parent has nothing
 *   storm exec COUNT OTHER  works, and becomes the program OTHER, which does likewise
 *   storm mmap COUNT        works in the plugins by turns, while a thread churns 20,000 mappings
 */
#include "spin.h"
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef WORK
#define WORK work
#endif
#define MAPPINGS 20000

/* GNU ld's build id ignores symbol names. __func__ makes the builds differ. */
static const char *volatile name;
static atomic_bool calm;

static KEEP void WORK(void)
{
	name = __func__;
	SPIN(0);
}

static KEEP void run_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void *entry = library ? dlsym(library, "plugin_entry") : NULL;

	if (!entry)
		errx(1, "%s", dlerror());
	((void (*)(void))entry)();
	dlclose(library);
}

static KEEP void use_a(void)
{
	run_plugin("./a.so");
}

static KEEP void use_b(void)
{
	run_plugin("./b.so");
}

static void (*const use[])(void) = { use_a, use_b };

static KEEP void fork_storm(int count)
{
	for (int i = 0; i < count; i++) {
		pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (!child) {
			use[i % 2]();
			_exit(0);
		}
		waitpid(child, NULL, 0);
	}
}

static KEEP void exec_storm(int count, const char *self, const char *other)
{
	char left[16];

	WORK();
	snprintf(left, sizeof(left), "%d", count - 1);
	if (count > 1 && execl(other, other, "exec", left, self, NULL))
		err(1, "%s", other);
}

/* Every other page differs from its neighbours, so each change splits or merges mappings. */
static KEEP void *churn(void *pages)
{
	for (size_t i = 0; !calm; i++) {
		if (mprotect((char *)pages + 2 * i % MAPPINGS * getpagesize(), 1,
			     2 * i / MAPPINGS % 2 ? PROT_NONE : PROT_READ))
			err(1, "mprotect");
	}
	return NULL;
}

static KEEP void mmap_storm(int count)
{
	void *pages = mmap(NULL, (size_t)MAPPINGS * getpagesize(), PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t thread;

	if (pages == MAP_FAILED || pthread_create(&thread, NULL, churn, pages))
		errx(1, "cannot start churning");
	for (int i = 0; i < count; i++)
		use[i % 2]();
	calm = 1;
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "fork"))
		fork_storm(atoi(argv[2]));
	else if (argc == 4 && !strcmp(argv[1], "exec"))
		exec_storm(atoi(argv[2]), argv[0], argv[3]);
	else if (argc == 3 && !strcmp(argv[1], "mmap"))
		mmap_storm(atoi(argv[2]));
	else
		errx(2, "see the source for usage");
	return 0;
}
