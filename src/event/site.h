/* The counters of one thread, of one CPU, or of one thread on one CPU. */
#pragma once

#include "event/counters.h"

#define ANY (-1)

/* What all sites share. */
struct site_plan {
	event_list *events;
	int programs[MAX_EVENTS]; /* -1 until attached */
	int cgroup_fd;
	bool strict, start_on_exec, enabled;
	uint64_t max_sample_rate;
};

enum site_role {
	SITE_TARGET,	/* for the events that can count just what was asked for */
	SITE_EVERY_CPU, /* beside threads, for the events that cannot follow them */
	SITE_UNCORE,
};

struct counter {
	int fd;
	size_t event;
	const struct event_part *part; /* or NULL */
	struct throttle_ring *ring;
	struct counter_reading last;
};

struct site {
	pid_t thread;
	int cpu;
	enum site_role role;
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

/* A thread that has exited or a CPU that is offline is no failure: the site stays closed. */
int site_open(struct site *site, const struct site_plan *plan, struct error *err);
void site_close(struct site *site);

int site_attach(const struct site *site, const struct site_plan *plan, size_t event,
		struct error *err);
int site_enable(const struct site *site, const struct site_plan *plan, struct error *err);
void site_disable(const struct site *site);

bool site_cpu_stayed_online(const struct site *site);
void site_count_throttling(const struct site *site);
/* No field of it ever falls. */
const struct counter_reading *counter_read(struct counter *counter);
