/*
 * echo COUNT: two processes on one CPU pass a byte back and forth. Prints the nanoseconds that a
 * round trip took. It stops itself first, for a profiler to attach.
 */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	int there[2], back[2];
	char byte = 0;
	cpu_set_t cpu;

	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	if (argc != 2 || pipe(there) || pipe(back) || sched_setaffinity(0, sizeof(cpu), &cpu))
		return 2;
	raise(SIGSTOP);
	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			continue;
		return 0;
	}

	long count = strtol(argv[1], NULL, 10);
	double start = nanoseconds();

	for (long i = 0; i < count; i++) {
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			return 1;
	}
	printf("%f\n", (nanoseconds() - start) / (double)count);
	return 0;
}
