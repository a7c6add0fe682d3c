/* Events as the user names them, and as this machine can sample them. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/parse.h"
#include "base/vector.h"
#include "event/encoding.h"
#include "profile/event_desc.h"
#include "records.h"

#define MAX_PRECISE_IP 3

enum call_graph {
	CALL_GRAPH_AUTO,
	CALL_GRAPH_FP,
	CALL_GRAPH_NO,
};

/* What the command line sets for every event. */
struct event_defaults {
	uint64_t frequency; /* used if `period` is 0 */
	uint64_t period;
	bool frequency_given; /* by the user, so it overrides the period of 1 that tracepoints have
			       */
	enum call_graph call_graph;
	uint32_t max_stack;
	bool counting; /* take no samples: the fields above are ignored */
};

/* What runs the BPF program. The sampler attaches a tracepoint's itself, and takes its period from
 * `attr`. */
enum event_hook {
	HOOK_OVERFLOW,
	HOOK_TRACEPOINT,
	HOOK_SYSCALL, /* a tracepoint in syscalls:, whose sampled instruction is the user's */
	HOOK_KPROBE,  /* a tracepoint that `perf probe` made in the kernel */
	HOOK_UPROBE,  /* one that it made in a program */
	HOOK_SWITCH,  /* off-cpu, which has no counter */
	HOOK_SOURCE,  /* one of src/source/, which has none either */
};

enum event_source {
	SOURCE_NONE,
	SOURCE_UPROBE,
	SOURCE_USDT,
	SOURCE_KPROBE,
	SOURCE_LATENCY,
	SOURCE_ALLOC,
	SOURCE_LIVE,
	SOURCE_WAKEUP,
};

/* An event on one PMU. Hybrid CPUs have a PMU for each kind of core, and servers one for each unit.
 */
struct event_part {
	char *pmu;
	struct encoding encoding;
	cpu_list cpus; /* none: all */
	bool missing;  /* this PMU turned out to lack the event */
};

/* AMD's instruction-based sampling, which cannot exclude a privilege level. */
enum ibs_use {
	IBS_NEVER,
	IBS_IF_PRECISE,
	IBS_ALWAYS,
};

struct event {
	char *requested; /* as the user wrote it */
	char *name;	 /* what is really used; final once its counters are open */
	bool replaced;	 /* by another event or a less precise one */
	struct perf_event_attr attr;
	char *base_name;	/* without modifiers */
	char *label;		/* from name=, or NULL */
	struct event_desc desc; /* as it was requested: read it through event_describe() */
	char modifiers[12];	/* all but p and P */
	bool max_precise;	/* :P, for which any level will do */
	bool never_precise;	/* its PMU accepts any precise level, and ignores it */
	bool settled;		/* the machine has accepted `attr` */
	bool counting;
	bool unsupported; /* only when counting: this machine lacks it, and it reads as zeros */

	/* A count times `scale` is so many of `unit`, which is NULL unless sysfs gives one. */
	double scale;
	char *unit;

	/* Where its counters are opened. */
	VECTOR(struct event_part) parts; /* none: `attr` as it is, anywhere */
	bool grouped, follows_leader; /* the leader is the nearest event before it that does not */
	bool uncore;	   /* it counts for the whole machine, whatever the targets are */
	bool on_every_cpu; /* its counters see all tasks, whatever the targets are */
	enum ibs_use ibs;

	/* What the BPF program does for this event. */
	enum call_graph call_graph;
	uint32_t max_stack;
	bool timed;
	bool kernel_stack; /* may call bpf_get_stack(); final once its counters are open */
	bool drop_user, drop_kernel; /* samples of a privilege level that was excluded */
	enum event_hook hook;
	bool adds_blocked; /* wall: the time spent blocked counts too */
	enum event_source source;
	char *place;	       /* what follows the source's name; or a tracepoint's name */
	char *filter, *weight; /* as they were written, or NULL */
};

typedef VECTOR(struct event) event_list;

/* Appends the events of one -e argument. */
int event_list_parse(event_list *events, const char *text, const struct event_defaults *defaults,
		     struct error *err);
/* The same for any machine. */
struct catalog;
int event_list_parse_for(struct catalog *catalog, event_list *events, const char *text,
			 const struct event_defaults *defaults, struct error *err);
void event_list_deinit(event_list *events);
#define auto_events __attribute__((cleanup(event_list_deinit)))

/* How many descriptors it takes to count one thread. */
size_t event_list_descriptors(const event_list *events);

/* One line, in the manner of `perf evlist -v`. The caller frees it. */
char *event_attributes(const struct event *event);

/* What it measures on this machine, after any fallback. The strings are the event's. */
struct event_desc event_describe(const struct event *event);

/* Otherwise its count is the sum of what its program saw. */
bool event_has_counter(const struct event *event);

/* Whether its periods are nanoseconds. */
bool event_is_clock(const struct event *event);

/* About how many samples a second one busy CPU gives, for sizing buffers. */
uint64_t event_expected_rate(const struct event *event);

/* Whether a PMU counts it, whose interrupt comes late, and on x86 is an NMI. */
bool event_is_hardware(const struct event *event);

/* Whether its counters overflow at every occurrence, for the BPF program to pick the samples. */
bool event_is_paced(const struct event *event);

bool event_can_be_throttled(const struct event *event);

/* "cycles:u" or "cpu/event=1/u". The caller frees it. */
char *event_spell(const char *base_name, const char *modifiers);
void attr_set_encoding(struct perf_event_attr *attr, const struct encoding *encoding);
void event_drop_parts(struct event *event);

/* Sets the level, the attributes that depend on it, and the name. */
void event_set_precision(struct event *event, unsigned precise_ip);
