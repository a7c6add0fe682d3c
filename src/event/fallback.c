#include "event/fallback.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "event/detune.h"
#include "event/rate_limit.h"

/* Lowers a frequency that is over the limit, unless `strict`. */
static int fit_rate(struct event *event, uint64_t limit, bool strict, struct error *err)
{
	const uint64_t fastest_clock = NS_PER_SECOND / SHORTEST_CLOCK_PERIOD_NS;
	uint64_t value = event->attr.sample_period;

	if (event->counting || event->hook != HOOK_OVERFLOW)
		return 0;
	if (event->attr.freq) {
		if (value > limit && !strict)
			value = event->attr.sample_freq = limit;
		if (value > limit)
			return error_set(
				err, EINVAL,
				"a frequency of %" PRIu64 " Hz is over the kernel's limit: "
				"use -F %" PRIu64 " or less, or raise the sysctl " RATE_SYSCTL,
				value, limit);
		if (event_is_clock(event) && value > fastest_clock)
			return error_set(err, EINVAL,
					 "%s cannot tick at %" PRIu64 " Hz: use -F %" PRIu64
					 " or less",
					 event->base_name, value, fastest_clock);
		return 0;
	}
	if (!event_is_clock(event))
		return 0;

	const char *role = event->replaced ? ", which replaces the hardware event here," : "";
	uint64_t shortest = (NS_PER_SECOND + limit - 1) / limit;

	if (value < shortest && shortest > SHORTEST_CLOCK_PERIOD_NS)
		return error_set(err, EINVAL,
				 "%s%s counts nanoseconds, and a period of %" PRIu64
				 " is over the kernel's limit of %" PRIu64 " samples a second: "
				 "use -c %" PRIu64 " or more, or raise the sysctl " RATE_SYSCTL,
				 event->base_name, role, value, limit, shortest);
	if (value < SHORTEST_CLOCK_PERIOD_NS)
		return error_set(err, EINVAL,
				 "%s%s counts nanoseconds, and a period of %" PRIu64
				 " is under the kernel's floor: use -c %d or more",
				 event->base_name, role, value, SHORTEST_CLOCK_PERIOD_NS);
	return 0;
}

static const char *cause_and_remedy(int code)
{
	switch (code) {
	case EACCES:
	case EPERM:
		return "permission denied; run as root, or with CAP_PERFMON and CAP_BPF "
		       "(a container must also allow perf_event_open)";
	case ESRCH:
		return "the target has exited; give one that is running";
	case ENODEV:
		return "the CPU is offline; choose another with -C";
	case EMFILE:
	case ENFILE:
		return "too many open files; raise the hard limit (ulimit -Hn), "
		       "or give fewer events or targets";
	case ENOENT:
	case ENXIO:
		return "this machine has no such counter; see 'bpfprof list', or use -e cpu-clock";
	case EOPNOTSUPP:
		return "this machine's counter cannot take samples; use -e cpu-clock";
	case EBUSY:
		return "another program has exclusive use of the counters; "
		       "stop it, or use -e cpu-clock";
	case ENOSYS:
		return "perf events are missing or filtered out; "
		       "use a kernel with CONFIG_PERF_EVENTS, outside any sandbox";
	case ENOMEM:
		return "the kernel is out of memory; sample fewer events or threads";
	case ENOSPC:
		return "no debug register is free; set fewer breakpoints";
	case EINVAL:
		return "the kernel refuses these settings; try a longer period or no modifiers";
	default:
		return NULL;
	}
}

/* The kernel has one answer for many mistakes, so go by the kind of event. */
static const char *likely_mistake(const struct event *event)
{
	if (event->attr.type == PERF_TYPE_BREAKPOINT)
		return "the CPU cannot set this breakpoint; align the address to a length of 1, 2, "
		       "4 or 8, and on x86 watch rw instead of r";
	if (event->follows_leader)
		return "the kernel refuses it in this group, which may need more counters than "
		       "there are; split the group, or add :W after its brace";
	if (event->counting)
		return "the kernel refuses these settings; try it without modifiers";
	if (event->attr.type >= PERF_TYPE_MAX && !event->ibs)
		return "its PMU refuses these settings, or takes no samples; try it without "
		       "modifiers, or count it with 'bpfprof stat'";
	return NULL;
}

static int explain(const struct event *event, int code, struct error *err)
{
	const char *verb = event->counting ? "count" : "sample";
	const char *advice =
		(code == EINVAL ? likely_mistake(event) : NULL) ?: cause_and_remedy(code);

	if (advice)
		return error_set(err, code, "cannot %s %s: %s", verb, event->requested, advice);
	return error_set(err, code, "cannot %s %s: %s; see dmesg, or try -e cpu-clock", verb,
			 event->requested, strerror(code));
}

static struct perf_event_attr attr_on(const struct event *event, const struct event_part *part)
{
	struct perf_event_attr attr = event->attr;

	if (part && event->parts.size)
		attr_set_encoding(&attr, &part->encoding);
	/* A tracepoint's program picks the samples, and its counters only count. */
	if (event->hook != HOOK_OVERFLOW)
		attr.freq = attr.sample_period = 0;
	if (event_is_paced(event))
		attr.sample_period = 1;
	return attr;
}

/* All kinds of core get the same settings, so that one name is true of every sample. */
static int open_if_all_agree(const struct event *event, const struct event_opener *opener)
{
	for (size_t i = 0; opener->part && !event->uncore && i < event->parts.size; i++) {
		const struct event_part *part = &event->parts.items[i];
		struct perf_event_attr attr = attr_on(event, part);
		int code =
			part == opener->part ? 0 : -opener->try_part(&attr, part, opener->context);

		if (code == EOPNOTSUPP || (code == EINVAL && attr.precise_ip))
			return -code;
	}

	struct perf_event_attr attr = attr_on(event, opener->part);

	return opener->open(&attr, opener->context);
}

static bool lacks_counter(int code)
{
	return code == ENOENT || code == ENXIO || code == EOPNOTSUPP;
}

/* Drivers disagree on how to refuse a precise level, so list what is surely something else. */
static bool may_be_precision(int code)
{
	return code != ESRCH && code != ENODEV && code != EMFILE && code != ENFILE &&
	       code != ENOMEM;
}

/* Some PMUs cannot count in guests and want that said, while AMD's IBS refuses the flag. */
static int open_with_or_without_guests(struct event *event, const struct event_opener *opener)
{
	if (strpbrk(event->modifiers, "GH"))
		return open_if_all_agree(event, opener);
	event->attr.exclude_guest = false;

	int fd = open_if_all_agree(event, opener);
	if (fd != -EOPNOTSUPP)
		return fd;
	event->attr.exclude_guest = true;
	return open_if_all_agree(event, opener);
}

static int open_most_precise(struct event *event, const struct event_opener *opener)
{
	for (;;) {
		int fd = event->attr.precise_ip && event->never_precise
				 ? -EOPNOTSUPP
				 : open_with_or_without_guests(event, opener);

		if (fd >= 0 || !event->attr.precise_ip || !may_be_precision(-fd))
			return fd;
		event->replaced = !event->max_precise;
		event_set_precision(event, event->attr.precise_ip - 1);
	}
}

static void become_clock(struct event *event)
{
	event->attr.type = PERF_TYPE_SOFTWARE;
	event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	free(event->base_name);
	event->base_name = xstrdup("cpu-clock");
	event->parts.size = 0;
	event->ibs = IBS_NEVER;
	event->replaced = true;
	event_set_precision(event, 0);
}

/* As perf does. At the usual perf_event_paranoid anyone may count their own programs in user mode.
 */
static void keep_to_user_mode(struct event *event)
{
	size_t length = strlen(event->modifiers);

	snprintf(event->modifiers + length, sizeof(event->modifiers) - length, "u");
	event->drop_kernel = event->replaced = true;
	event_set_precision(event, event->attr.precise_ip);
}

static bool is_cycles(const struct event *event)
{
	return event->attr.type == PERF_TYPE_HARDWARE &&
	       event->attr.config == PERF_COUNT_HW_CPU_CYCLES;
}

static int open_nearest(struct event *event, const struct event_opener *opener, bool strict,
			struct error *err)
{
	if (fit_rate(event, opener->max_sample_rate, strict, err) < 0)
		return -1;

	auto_close int fd = open_most_precise(event, opener);
	const char *lack = "is not that precise";

	if (!event->counting && is_cycles(event) && lacks_counter(-fd)) {
		lack = "has no hardware counter that can sample it";
		become_clock(event);
		if (!strict && fit_rate(event, opener->max_sample_rate, strict, err) < 0)
			return -1;
		fd = open_most_precise(event, opener);
	}
	if (event->counting && fd == -EACCES && !strpbrk(event->modifiers, "uk")) {
		keep_to_user_mode(event);
		fd = open_most_precise(event, opener);
	}
	if (fd < 0)
		return explain(event, -fd, err);
	if (strict && event->replaced)
		return error_set(err, EOPNOTSUPP,
				 "cannot sample %s: this machine %s; use -e %s, or drop --strict",
				 event->requested, lack, event->name);
	return take_fd(fd);
}

/* The kernel may have lowered its limit since. Samples weigh their periods, so fewer will do. */
static int open_again(const struct event *event, const struct event_opener *opener,
		      struct error *err)
{
	struct perf_event_attr attr = attr_on(event, opener->part);

	if (attr.freq)
		attr.sample_freq = MIN(attr.sample_freq, opener->max_sample_rate);

	int fd = opener->open(&attr, opener->context);

	return fd < 0 ? explain(event, -fd, err) : fd;
}

int event_open(struct event *event, const struct event_opener *opener, bool strict,
	       struct error *err)
{
	if (event->settled)
		return open_again(event, opener, err);

	struct event candidate = *event;

	candidate.name = xstrdup(event->name);
	candidate.base_name = xstrdup(event->base_name);

	int fd = open_nearest(&candidate, opener, strict, err);
	struct event *loser = fd < 0 ? &candidate : event;

	free(loser->name);
	free(loser->base_name);
	if (fd < 0)
		return -1;
	if (!candidate.parts.size) {
		event_drop_parts(event);
		candidate.parts = event->parts;
	}
	if (event->attr.freq && candidate.attr.sample_freq < event->attr.sample_freq)
		note("sampling '%s' at %llu Hz instead of %llu, which is over the limit in " RATE_SYSCTL
		     " (--strict fails instead)",
		     candidate.name, candidate.attr.sample_freq, event->attr.sample_freq);
	*event = candidate;
	event->settled = true;
	return fd;
}
