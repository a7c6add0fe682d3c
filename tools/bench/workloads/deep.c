/*
 * Spins 32 distinct functions below main. Most frames are small and a few hold a buffer, as in
 * real programs: about 4 KiB of stack in all. It stops itself first, for a profiler to attach.
 * With the argument "remap", a second thread changes the mappings many times in each period.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Never outlive a benchmark that was killed. */
#define LIFETIME_SECONDS 600

static volatile int spinning = 1;

static __attribute__((noinline)) int level_32(void)
{
	volatile unsigned state[4] = { 1, 2, 3, 4 };

	for (unsigned i = 0; spinning; i++)
		state[i % 4] = state[(i + 1) % 4] * 31 + (i >> 3);
	return state[0];
}

/* Reading the locals after the call keeps it from becoming a jump. */
#define LEVEL(level, next, bytes)                                \
	static __attribute__((noinline)) int level_##level(void) \
	{                                                        \
		volatile char locals[bytes];                     \
		locals[0] = level;                               \
		int result = level_##next();                     \
		return result + locals[0];                       \
	}

LEVEL(31, 32, 16)
LEVEL(30, 31, 96)
LEVEL(29, 30, 48)
LEVEL(28, 29, 272)
LEVEL(27, 28, 32)
LEVEL(26, 27, 64)
LEVEL(25, 26, 144)
LEVEL(24, 25, 16)
LEVEL(23, 24, 80)
LEVEL(22, 23, 32)
LEVEL(21, 22, 384)
LEVEL(20, 21, 48)
LEVEL(19, 20, 128)
LEVEL(18, 19, 16)
LEVEL(17, 18, 64)
LEVEL(16, 17, 32)
LEVEL(15, 16, 208)
LEVEL(14, 15, 96)
LEVEL(13, 14, 16)
LEVEL(12, 13, 48)
LEVEL(11, 12, 512)
LEVEL(10, 11, 32)
LEVEL(9, 10, 80)
LEVEL(8, 9, 160)
LEVEL(7, 8, 16)
LEVEL(6, 7, 64)
LEVEL(5, 6, 256)
LEVEL(4, 5, 32)
LEVEL(3, 4, 112)
LEVEL(2, 3, 16)
LEVEL(1, 2, 48)

static void *remap(void *unused)
{
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	prctl(PR_SET_TIMERSLACK, 1);
	while (!mprotect(page, 1, PROT_NONE) && !mprotect(page, 1, PROT_READ))
		usleep(100);
	return unused;
}

int main(int argc, char **argv __attribute__((unused)))
{
	pthread_t thread;

	if (argc > 1)
		pthread_create(&thread, NULL, remap, NULL);
	raise(SIGSTOP);
	alarm(LIFETIME_SECONDS);
	return level_1();
}
