/* For compilers: one hot line among cold ones, in a function that is inlined. */
#include <stdlib.h>

volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long step(unsigned long x)
{
	if (x % 100003 == 0)
		return sink + 1;
	return x * 2654435761U % 1000003 + x / 7;
}

static __attribute__((noinline)) unsigned long work(long rounds)
{
	unsigned long x = 1;

	for (long i = 0; i < rounds; i++)
		x = step(x + i);
	return x;
}

int main(int argc, char **argv)
{
	sink = work(strtol(argv[argc - 1], NULL, 10));
	return 0;
}
