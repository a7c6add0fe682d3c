/* Spends its time three inlined calls deep. Tests find lines by their comments. */
#include <stdlib.h>

#include "inlined.h"

static inline __attribute__((always_inline)) void middle(long rounds)
{
	for (long i = 0; i < rounds; i++)
		innermost(i); /* in middle */
}

static __attribute__((noinline)) void outer(long rounds)
{
	middle(rounds); /* in outer */
	sink = 0;
}

/* Larger than the address at which code starts, for --gc-sections to move to address 0. */
void discarded(void);
void discarded(void)
{
#ifndef TEN
#define TEN(x) x x x x x x x x x x
#endif
	TEN(TEN(TEN(innermost(sink);))) /* discarded */
}

int main(int argc, char **argv)
{
	outer(argc > 1 ? atol(argv[1]) : 1);
	return 0;
}
