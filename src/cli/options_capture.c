/* The options that say what to sample, and whom. */
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/suggest.h"
#include "cli/options.h"
#include "cli/options_sources.h"
#include "event/machine.h"

static bool parse_from_one_to(const char *text, uint64_t most, uint64_t *number)
{
	return parse_unsigned(text, number) && *number >= 1 && *number <= most;
}

static int add_events(struct settings *settings, const char *value,
		      struct error *err __attribute__((unused)))
{
	vector_push(&settings->events, value);
	return 0;
}

static int set_frequency(struct settings *settings, const char *value, struct error *err)
{
	if (!strcasecmp(value, "max"))
		settings->event_defaults.frequency = machine_max_sample_rate();
	else if (!parse_from_one_to(value, INT64_MAX, &settings->event_defaults.frequency))
		return error_usage(
			err,
			"bad frequency '%s': -F takes a whole number of samples a second, "
			"from 1 up, or 'max'",
			value);
	return 0;
}

static int set_period(struct settings *settings, const char *value, struct error *err)
{
	if (!parse_from_one_to(value, INT64_MAX, &settings->event_defaults.period))
		return error_usage(err,
				   "bad period '%s': -c takes a whole number of events, from 1 up",
				   value);
	return 0;
}

static int set_call_graph(struct settings *settings, const char *value, struct error *err)
{
	static const char *const names[] = { "auto", "fp", "no", "dwarf" };
	static const enum call_graph modes[] = { CALL_GRAPH_AUTO, CALL_GRAPH_FP, CALL_GRAPH_NO,
						 CALL_GRAPH_AUTO };
	uint64_t ignored;

	/* perf's "dwarf,SIZE" sizes a copy of the stack, which we do not need. */
	if (!strncasecmp(value, "dwarf,", strlen("dwarf,")) &&
	    parse_size(value + strlen("dwarf,"), &ignored))
		value = "dwarf";
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcasecmp(value, names[i])) {
			settings->event_defaults.call_graph = modes[i];
			return 0;
		}
	}

	auto_mem char *advice = suggest_advice(value, names, ARRAY_SIZE(names));
	return error_usage(err, "unknown mode '%s' for --call-graph: %s", value, advice);
}

static int set_max_stack(struct settings *settings, const char *value, struct error *err)
{
	uint64_t frames;

	if (!parse_from_one_to(value, MAX_STACK_LIMIT, &frames))
		return error_usage(err, "bad depth '%s': --max-stack takes 1 to %d frames", value,
				   MAX_STACK_LIMIT);
	settings->event_defaults.max_stack = frames;
	return 0;
}

static int set_max_memory(struct settings *settings, const char *value, struct error *err)
{
	if (!parse_size(value, &settings->recorder.max_memory) || !settings->recorder.max_memory)
		return error_usage(err, "bad size '%s': --max-memory takes one such as 64M or 1G",
				   value);
	return 0;
}

static int set_quantum(struct settings *settings, const char *value, struct error *err)
{
	return report_parse_quantum(value, &settings->recorder.quantum_ns, err);
}

const struct option_group event_option_group = {
	"Sampling",
	(const struct option_spec[]){
		{ "events", 'e', "EVENT,...",
		  "events in perf's syntax, such as cycles:upp; see 'bpfprof list' "
		  "(default " DEFAULT_EVENT ")",
		  .apply = add_events },
		{ "filter", 0, "TEST",
		  "keep the hits of the -e before it that pass, such as 'fd == 1 && count > 99'",
		  .apply = option_set_filter },
		{ "off-cpu", 0, NULL, "add the event off-cpu: the time that threads were blocked",
		  SETS(off_cpu, true) },
		{ "wall", 0, NULL, "sample the event wall: running and blocked time in one",
		  SETS(wall, true) },
		{ "wakers", 0, NULL,
		  "add the event wakeup: blocked time by the stack that ended it",
		  SETS(wakers, true) },
		{ "heap", 0, NULL,
		  "add the events alloc and live, sampled every SIZE bytes (default 512K; 1 is exact)",
		  .apply = option_set_heap, .optional_value = "SIZE" },
		{ "no-preload", 0, NULL,
		  "for --heap, probe a command's allocator and leave LD_PRELOAD alone; far slower",
		  SETS(recorder.sources.without_preload, true) },
		{ "data", 0, NULL,
		  "keep what page faults and memory events touched, as -s data does",
		  SETS(recorder.sources.data, true) },
		{ "latency", 0, "PLACE",
		  "add the event latency: the time in calls of FILE:FUNCTION, a system call or a kernel function",
		  .apply = option_add_latency },
		{ "min-latency", 0, "TIME", "keep only the calls that took this long, such as 10ms",
		  .apply = option_set_min_latency },
		{ "freq", 'F', "HZ",
		  "samples a second, or max (default " TEXT_OF(
			  DEFAULT_FREQUENCY) ", but less in the daemon)",
		  .apply = set_frequency },
		{ "count", 'c', "PERIOD", "events between samples; a clock counts nanoseconds",
		  .apply = set_period },
		{ "call-graph", 0, "MODE",
		  "how to walk stacks: auto (default) needs no frame pointers, fp uses only them, no keeps just the leaf; dwarf means auto",
		  .apply = set_call_graph, .choices = "auto fp no dwarf" },
		{ "max-stack", 0, "N",
		  "user frames to keep (default " TEXT_OF(DEFAULT_MAX_STACK) ")",
		  .apply = set_max_stack },
		{ "time-quantum", 0, "TIME",
		  "keep when samples were taken, in slices of 1ms or more", .apply = set_quantum },
		{ "cmdline", 0, NULL,
		  "label samples with their command line, which may hold secrets",
		  SETS(recorder.cmdline, true) },
		{ "max-memory", 0, "SIZE", "budget for maps, caches and stacks, such as 64M",
		  .apply = set_max_memory },
		{ "idle", 0, NULL, "keep the idle task's samples", SETS(recorder.idle, true) },
		{ "strict", 0, NULL, "fail if an event would be replaced or made less precise",
		  SETS(recorder.strict, true) },
		{ 0 },
	},
};

static int set_interval(struct settings *settings, const char *value, struct error *err)
{
	if (!parse_duration(value, &settings->interval_ns) ||
	    settings->interval_ns < 10 * NS_PER_MS)
		return error_usage(
			err, "bad interval '%s': -I takes 10ms or more, such as 250ms, 10 or 5m",
			value);
	return 0;
}

const struct option_group interval_option_group = {
	"Intervals",
	(const struct option_spec[]){
		{ "interval", 'I', "TIME", "a report for each such interval, such as 500ms or 10",
		  .apply = set_interval },
		{ 0 },
	},
};

/* pidof and pgrep part their ids with spaces and newlines. */
static int add_ids(pid_list *ids, const char *option, const char *value, struct error *err)
{
	auto_mem char *copy = xstrdup(value);
	size_t earlier = ids->size;
	bool valid = true;
	uint64_t id;

	for (char *rest = copy, *word; valid && (word = strtok_r(rest, ", \n", &rest));) {
		valid = parse_from_one_to(word, INT_MAX, &id);
		if (valid)
			vector_push(ids, id);
	}
	if (!valid || ids->size == earlier)
		return error_usage(err, "bad ids '%s': %s takes numbers, as in %s 120,345", value,
				   option, option);
	return 0;
}

static int add_pids(struct settings *settings, const char *value, struct error *err)
{
	return add_ids(&settings->targets.pids, "-p", value, err);
}

static int add_tids(struct settings *settings, const char *value, struct error *err)
{
	return add_ids(&settings->targets.tids, "-t", value, err);
}

static int add_cpus(struct settings *settings, const char *value, struct error *err)
{
	if (!parse_cpu_list(value, &settings->targets.cpus))
		return error_usage(err, "bad CPU list '%s': -C takes one such as 0,2-5", value);
	return 0;
}

static int set_cgroup(struct settings *settings, const char *value, struct error *err)
{
	if (settings->targets.cgroup)
		return error_usage(err,
				   "-G takes one cgroup: give a common parent, with -s cgroup");
	settings->targets.cgroup = value;
	return 0;
}

static int set_user(struct settings *settings, const char *value, struct error *err)
{
	if (settings->targets.user)
		return error_usage(err, "-u takes one user: give it once");
	settings->targets.user = value;
	return 0;
}

static int set_name(const char *option, const char *value, const char **name, struct error *err)
{
	if (!*value || *name)
		return error_usage(
			err, "%s takes one name: for several, sample with -a and filter the report",
			option);
	*name = value;
	return 0;
}

static int set_comm(struct settings *settings, const char *value, struct error *err)
{
	return set_name("--comm", value, &settings->targets.comm, err);
}

static int set_unit(struct settings *settings, const char *value, struct error *err)
{
	return set_name("--unit", value, &settings->targets.unit, err);
}

static int set_container(struct settings *settings, const char *value, struct error *err)
{
	return set_name("--container", value, &settings->targets.container, err);
}

static int set_run_as(struct settings *settings, const char *value,
		      struct error *err __attribute__((unused)))
{
	settings->targets.run_as = value;
	return 0;
}

const struct option_group target_option_group = {
	"Targets (default: the command, or else -a)",
	(const struct option_spec[]){
		{ "all-cpus", 'a', NULL, "the whole machine", SETS(targets.all, true) },
		{ "pid", 'p', "PID,...", "these processes, and what they start",
		  .apply = add_pids },
		{ "tree", 0, NULL, "with -p, also the descendants that they already have",
		  SETS(targets.tree, true) },
		{ "tid", 't', "TID,...", "these threads, and what they start", .apply = add_tids },
		{ "cpu", 'C', "CPUS", "only on these CPUs, such as 0,2-5", .apply = add_cpus },
		{ "cgroup", 'G', "CGROUP", "only in this v2 cgroup and those below it",
		  .apply = set_cgroup },
		{ "uid", 'u', "USER", "only this user's tasks, by name or number",
		  .apply = set_user },
		{ "run-as", 0, "USER", "run the command as this user", .apply = set_run_as },
		{ 0 },
	},
};

/* BPF applies these, so counters that only count cannot. */
const struct option_group named_target_option_group = {
	"Targets by name",
	(const struct option_spec[]){
		{ "comm", 0, "NAME", "only processes or threads of this name, whenever they start",
		  .apply = set_comm },
		{ "unit", 0, "UNIT", "only this systemd unit, also after a restart",
		  .apply = set_unit },
		{ "container", 0, "NAME-OR-ID", "only this container", .apply = set_container },
		{ 0 },
	},
};
