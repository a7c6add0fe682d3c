/* Events as the user names them, and as this machine can sample them. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"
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
	HOOK_SWITCH,  /* off-cpu, which has no counter */
};

struct event {
	char *requested; /* as the user wrote it */
	char *name;	 /* what is really used; final once its counters are open */
	bool replaced;	 /* by another event or a less precise one */
	struct perf_event_attr attr;
	const char *base_name; /* without modifiers */
	bool max_precise;      /* :P, for which any level will do */
	bool settled;	       /* the machine has accepted `attr` */
	bool counting;
	bool unsupported; /* only when counting: this machine lacks it, and it reads as zeros */

	/* What the BPF program does for this event. */
	enum call_graph call_graph;
	uint32_t max_stack;
	bool timed;
	bool kernel_stack; /* may call bpf_get_stack(); final once its counters are open */
	bool drop_user, drop_kernel; /* samples of a privilege level that was excluded */
	enum event_hook hook;
	bool adds_blocked; /* wall: the time spent blocked counts too */
};

typedef VECTOR(struct event) event_list;

/* Appends the events of one -e argument. */
int event_list_parse(event_list *events, const char *text, const struct event_defaults *defaults,
		     struct error *err);
void event_list_deinit(event_list *events);
#define auto_events __attribute__((cleanup(event_list_deinit)))

/* One line, in the manner of `perf evlist -v`. The caller frees it. */
char *event_attributes(const struct event *event);

/* Whether its periods are nanoseconds. */
bool event_is_clock(const struct event *event);

/* About how many samples a second one busy CPU gives, for sizing buffers. */
uint64_t event_expected_rate(const struct event *event);

/* Sets the level, the attributes that depend on it, and the name. */
void event_set_precision(struct event *event, unsigned precise_ip);
