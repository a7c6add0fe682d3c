#pragma once

static volatile long sink;

static inline __attribute__((always_inline)) void innermost(long value)
{
	sink = sink * 3 + value; /* in innermost */
}
