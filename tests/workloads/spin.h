/* Workloads count CPU time, so their profiles are the same on a busy machine. */
#pragma once

#include <time.h>

/* Keep a function as written: not inlined, cloned or merged with a twin. */
#define KEEP __attribute__((noipa))

/* These are macros so that they never show up as frames, not even inlined ones. */
#define SPIN_NS(t) ((t).tv_sec * 1000000000LL + (t).tv_nsec)

#define BURN(rounds)                          \
	for (int i_ = 0; i_ < (rounds); i_++) \
	__asm__ volatile("")

/* Repeat a statement for `ms` milliseconds of this thread's CPU time. */
#define REPEAT_FOR(ms, ...)                                          \
	do {                                                         \
		struct timespec t_;                                  \
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t_);         \
		long long end_ = SPIN_NS(t_) + (ms)*1000000LL;       \
		do {                                                 \
			__VA_ARGS__;                                 \
			clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t_); \
		} while (SPIN_NS(t_) < end_);                        \
	} while (0)

/* The clock is read about every 0.2 ms, which costs under 1%. */
#define SPIN(ms) REPEAT_FOR(ms, BURN(600000))
