/* Two functions take turns of 125 us, on a timetable that never drifts. */
#include "spin.h"

#define TURN_NS 125000
#define TURNS 4000

#define SPIN_UNTIL(deadline)                                          \
	for (struct timespec t_ = { 0 }; SPIN_NS(t_) < (deadline);) { \
		BURN(1000);                                           \
		clock_gettime(CLOCK_MONOTONIC, &t_);                  \
	}

static KEEP void even_turn(long long deadline)
{
	SPIN_UNTIL(deadline);
}

static KEEP void odd_turn(long long deadline)
{
	SPIN_UNTIL(deadline);
}

int main(void)
{
	struct timespec start;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long long turn = 0; turn < TURNS; turn += 2) {
		even_turn(SPIN_NS(start) + (turn + 1) * TURN_NS);
		odd_turn(SPIN_NS(start) + (turn + 2) * TURN_NS);
	}
	return 0;
}
