/* usage: branches MS. No stack repeats. Three quarters of the time are under early(). */
#include "spin.h"
#include <stdlib.h>

#define DEPTH 120

typedef void step_fn(int depth);
static step_fn left, right;
static step_fn *const step[] = { left, right };
static unsigned long state = 1;

static KEEP void leaf(void)
{
	BURN(50000);
}

#define STEP(depth)                                                     \
	(state = state * 6364136223846793005UL + 1442695040888963407UL, \
	 (depth) ? step[state >> 63]((depth)-1) : leaf())

static KEEP void left(int depth)
{
	STEP(depth);
}
static KEEP void right(int depth)
{
	STEP(depth);
}

#define WALK_FOR(ms) REPEAT_FOR(ms, for (int i = 0; i < 20; i++) STEP(DEPTH))

static KEEP void early(int ms)
{
	WALK_FOR(ms);
}
static KEEP void late(int ms)
{
	WALK_FOR(ms);
}

int main(int argc, char **argv)
{
	int ms = argc > 1 ? atoi(argv[1]) : 1000;

	early(ms * 3 / 4);
	late(ms / 4);
	return 0;
}
