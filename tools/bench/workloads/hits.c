/* Stops itself, does one thing so many times under 12 frames, and prints the CPU time of each. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <time.h>
#include <unistd.h>

#define DEPTH 8

static void *volatile block;
static volatile long sink;
static int null_fd;

long probed(long value);

__attribute__((noinline)) long probed(long value)
{
	return sink = value + getuid();
}

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static void descend(int depth, char what)
{
	if (depth) {
		descend(depth - 1, what);
	} else if (what == 'c') {
		probed(1);
	} else if (what == 's') {
		STAP_PROBE(hits, point);
	} else if (what == 'w') {
		sink = write(null_fd, "bytes", 5);
	} else {
		block = malloc(100);
		free(block);
	}
	sink++;
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	struct timespec start, end;

	null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	raise(SIGSTOP);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	for (long i = 0; i < count; i++)
		descend(DEPTH, argv[1][0]);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
	printf("%f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / count);
}
