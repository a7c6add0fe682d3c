/*
 * forest DEPTH STACKS PROCESSES: each process spins at that depth, going round that many distinct
 * stacks. It stops itself first, for a profiler to attach.
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Never outlive a benchmark that was killed. */
#define LIFETIME_SECONDS 600

static __attribute__((noinline)) int spin(void)
{
	volatile int count = 0;

	while (count < 20000)
		count++;
	return count;
}

/* Each bit of `turns` chooses one of two calls, and so one of two return addresses. */
static __attribute__((noinline)) int descend(int depth, unsigned long turns)
{
	volatile char locals[96];

	locals[0] = locals[1] = 0;
	if (depth <= 2)
		return spin() + locals[0];
	if (turns & 1)
		return descend(depth - 1, turns >> 1) + locals[0];
	return descend(depth - 1, turns >> 1) * locals[1];
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	int depth = (int)strtol(argv[1], NULL, 10);
	unsigned long stacks = strtoul(argv[2], NULL, 10);

	raise(SIGSTOP);
	for (long left = strtol(argv[3], NULL, 10); left > 1 && fork() > 0;)
		left--;
	alarm(LIFETIME_SECONDS);
	srandom(getpid());
	for (;;)
		descend(depth, random() % stacks);
}
