/*
 * usage: twins MODE DEPTH MS [LIBRARY_A LIBRARY_B]
 * Takes turns between two stacks that differ only in a root and in the leaf: leaf_a runs only under
 * root_a, and leaf_b under root_b. Between them the frames and their addresses are the same.
 * With -DROOT=root_a this is a library that holds that root.
 */
#include "spin.h"

typedef void step_fn(void);

#ifdef ROOT

/* GNU ld's build id ignores symbol names. __func__ makes the builds differ. */
static const char *volatile name;

KEEP void ROOT(step_fn *next)
{
	name = __func__;
	next();
}

#else

#include <alloca.h>
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* About one period of sampling, so that a sample often follows one of the other stack. */
#define SHORT_TURN 600000
/* A new thread gives no sample in its first period. */
#define LONG_TURN 3000000
#define GAP 1024UL
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static int side, depth, turn = SHORT_TURN;
static char **libraries;

static KEEP void expect_same(void **first, void *now, const char *what)
{
	if (*first && *first != now)
		errx(1, "%s differs between the turns", what);
	*first = now;
}

static void *leaf_stack;

static KEEP void leaf_a(void)
{
	expect_same(&leaf_stack, __builtin_dwarf_cfa(), "the stack pointer");
	BURN(turn);
}

static KEEP void leaf_b(void)
{
	expect_same(&leaf_stack, __builtin_dwarf_cfa(), "the stack pointer");
	BURN(turn);
}

static KEEP void descend(int levels)
{
	static step_fn *const volatile leaves[] = { leaf_a, leaf_b };

	if (levels > 1)
		descend(levels - 1);
	else
		leaves[side]();
}

static KEEP void trunk(void)
{
	descend(depth);
}

static KEEP void root_a(step_fn *next)
{
	next();
}

static KEEP void root_b(step_fn *next)
{
	next();
}

static void (*const volatile roots[])(step_fn *) = { root_a, root_b };

static KEEP void plain_turn(void)
{
	roots[side](trunk);
}

static KEEP void padded_trunk(void)
{
	USE(alloca(side ? GAP : 3 * GAP));
	descend(depth);
}

/*
 * Each root's frame lies in a gap of the other stack, which nothing writes to. So every return
 * address of the last turn is still in its place, and only the saved frame pointers tell.
 */
static KEEP void alloca_turn(void)
{
	USE(alloca(side ? 3 * GAP : GAP));
	roots[side](padded_trunk);
}

static KEEP void *in_thread(void *unused)
{
	plain_turn();
	return unused;
}

/* The C library gives each thread the stack of the one before. */
static KEEP void thread_turn(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, in_thread, NULL))
		errx(1, "no thread");
	pthread_join(thread, NULL);
}

/* Here the two stacks are the same byte for byte, but for the leaf. */
static KEEP void library_turn(void)
{
	static void *first;
	void *library = dlopen(libraries[side], RTLD_NOW);
	void *root = library ? dlsym(library, side ? "root_b" : "root_a") : NULL;

	if (!root)
		errx(1, "%s", dlerror());
	expect_same(&first, root, "the library's address");
	((void (*)(step_fn *))root)(trunk);
	dlclose(library);
}

static KEEP void share_one_cpu(int ms)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	side = !fork();
	REPEAT_FOR(ms / 2, plain_turn(), sched_yield());
	if (!side)
		wait(NULL);
}

static KEEP void alternate(step_fn *take_turn, int ms)
{
	/* The whole process's clock, as the turns may be other threads'. */
	while (clock() < ms * (CLOCKS_PER_SEC / 1000)) {
		take_turn();
		side = !side;
	}
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;

	const char *mode = argv[1];
	int ms = atoi(argv[3]);

	depth = atoi(argv[2]);
	libraries = argv + 4;
	if (!strcmp(mode, "threads") || !strcmp(mode, "libraries"))
		turn = LONG_TURN;
	if (!strcmp(mode, "processes"))
		share_one_cpu(ms);
	else
		alternate(!strcmp(mode, "alloca")      ? alloca_turn
			  : !strcmp(mode, "threads")   ? thread_turn
			  : !strcmp(mode, "libraries") ? library_turn
						       : plain_turn,
			  ms);
	return 0;
}

#endif
