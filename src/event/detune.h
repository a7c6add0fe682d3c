/*
 * A counter that interrupts at a round rate keeps meeting the same part of a program that runs on a
 * round timetable. So each counter gets a period of its own, a little off the one that was asked
 * for, and its samples drift through every phase of the program. They weigh that true period.
 *
 * Changing the period during a run would not do: PERF_EVENT_IOC_PERIOD does not reach the counters
 * that threads have inherited, and throws away the period that has begun.
 */
#pragma once

#include "event/event.h"

/* The kernel silently stretches a shorter period, and the weights would be wrong. */
#define SHORTEST_CLOCK_PERIOD_NS 10000

/* Changes `attr`, which is about to open a counter. */
void detune(struct perf_event_attr *attr, uint64_t max_sample_rate, uint32_t random);
