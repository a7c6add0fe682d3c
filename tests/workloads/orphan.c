/* Once the main thread has exited, another loads a plugin. */
#include "spin.h"
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>

static pthread_t main_thread;

static KEEP void *survivor(void *path)
{
	pthread_join(main_thread, NULL);

	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());
	((void (*)(void))dlsym(library, "plugin_entry"))();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	main_thread = pthread_self();
	if (argc != 2 || pthread_create(&thread, NULL, survivor, argv[1]))
		errx(1, "usage: orphan PLUGIN");
	pthread_exit(NULL);
}
