/* The counters of one thread, of one CPU, or of one thread on one CPU. */
#pragma once

#include "event/counters.h"

#define ANY (-1)

/* What all sets share. */
struct counter_plan {
	event_list *events;
	int programs[MAX_EVENTS]; /* -1 until attached */
	int cgroup_fd;
	bool strict, start_on_exec, enabled;
	uint64_t max_sample_rate;
};

enum counter_set_role {
	SET_TARGET,    /* for the events that can count just what was asked for */
	SET_EVERY_CPU, /* beside threads, for the events that cannot follow them */
	SET_UNCORE,
};

struct counter {
	int fd;
	size_t event;
	const struct event_part *part; /* or NULL */
	struct throttle_ring *ring;
	struct counter_reading last;
};

struct counter_set {
	pid_t thread;
	int cpu;
	enum counter_set_role role;
	bool beside_threads; /* the scope is one of threads */
	bool late;	     /* the CPU came online after the PMUs' lists of CPUs were read */
	VECTOR(struct counter) counters;
	/*
	 * A CPU that goes offline silences its counters for good, and breaks up their groups. So a
	 * group of two idle events shows that it happened, and reading it interrupts no CPU.
	 */
	int canary[2];
	bool open;
	bool failure_noted;
};

/* A thread that has exited or a CPU that is offline is no failure: the set stays closed. */
int counter_set_open(struct counter_set *set, const struct counter_plan *plan, struct error *err);
void counter_set_close(struct counter_set *set);

int counter_set_attach(const struct counter_set *set, const struct counter_plan *plan, size_t event,
		       struct error *err);
int counter_set_enable(const struct counter_set *set, const struct counter_plan *plan,
		       struct error *err);
void counter_set_disable(const struct counter_set *set);

bool counter_set_cpu_stayed_online(const struct counter_set *set);
void counter_set_count_throttling(const struct counter_set *set);
/* No field of it ever falls. */
const struct counter_reading *counter_read(struct counter *counter);
