/* Samples the built-in workload with each kind of event that the machine has. */
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "check/verdict.h"
#include "event/catalog.h"
#include "event/machine.h"
#include "recorder/recorder.h"

#define STEP_NS (50 * NS_PER_MS)
#define PATIENCE_NS (5 * NS_PER_SECOND)
#define ENOUGH_SAMPLES 800

struct trial {
	const char *event;
	enum workload_kind workload;
	enum skid_promise promise;
};

static const struct trial kernel_trials[] = {
	{ "cpu-clock", WORKLOAD_DIVIDE, SKID_ANY },
	{ "page-faults/period=16/", WORKLOAD_FAULT, SKID_NONE },
	{ "syscalls:sys_enter_getppid/period=64/", WORKLOAD_SYSCALL, SKID_ANY },
	{ "off-cpu", WORKLOAD_SLEEP, SKID_ANY },
};

/* No CPU promises which instruction a cycle belongs to, but a branch is its own cause. */
static const struct trial core_trials[] = {
	{ "cycles", WORKLOAD_DIVIDE, SKID_ANY },
	{ "cycles:p", WORKLOAD_DIVIDE, SKID_ANY },
	{ "cycles:pp", WORKLOAD_DIVIDE, SKID_ANY },
	{ "cycles:ppp", WORKLOAD_DIVIDE, SKID_ANY },
	{ "cycles:uP", WORKLOAD_DIVIDE, SKID_ANY },
	{ "instructions:P", WORKLOAD_DIVIDE, SKID_ANY },
	{ "branches:p", WORKLOAD_BRANCH, SKID_ONE },
	{ "branches:pp", WORKLOAD_BRANCH, SKID_NONE },
};

struct verification {
	unsigned frequency;
	check_listener *tell;
	void *context;
};

static int record(const struct trial *trial, unsigned frequency, struct profile **ret,
		  struct error *err)
{
	pid_t self = gettid();
	const struct target_options targets_wanted = { .tids = { .items = &self, .size = 1 } };
	const struct event_defaults defaults = { .frequency =
							 MIN(frequency, machine_max_sample_rate()),
						 .max_stack = DEFAULT_MAX_STACK };
	auto_events event_list events = { 0 };
	auto_free(targets) struct targets *targets = NULL;
	auto_free(recorder) struct recorder *recorder = NULL;

	if (event_list_parse(&events, trial->event, &defaults, err) < 0 ||
	    targets_open(&targets_wanted, &targets, err) < 0 ||
	    recorder_open(&(struct recorder_options){ .strict = true }, &events, targets, &recorder,
			  err) < 0 ||
	    recorder_start(recorder, err) < 0)
		return -1;
	for (uint64_t end = monotonic_ns() + PATIENCE_NS;
	     monotonic_ns() < end && recorder_progress(recorder).samples < ENOUGH_SAMPLES;)
		workload_run(trial->workload, STEP_NS);
	*ret = recorder_finish(recorder);
	return 0;
}

/* `where` names a kind of core, or is NULL. Hardware that lacks the event gets no line. */
static void run_trial(const struct verification *run, const struct trial *trial, const char *where,
		      bool is_optional)
{
	const struct workload_places places = workload_places(trial->workload);
	auto_free(profile) struct profile *profile = NULL;
	struct check_result result = { .status = CHECK_UNKNOWN };
	struct error err;

	if (record(trial, run->frequency, &profile, &err) == 0) {
		struct findings found = findings_in(profile, gettid(), &places);

		result = judge_findings(&found, trial->promise);
	} else if (is_optional && (err.code == ENOENT || err.code == EOPNOTSUPP)) {
		return;
	} else {
		result.text = xstrdup(err.message);
	}

	const char *name = trial->workload == WORKLOAD_STORE ? "breakpoint" : trial->event;
	auto_mem char *subject = xasprintf("%.*s%s%s", (int)strcspn(name, "/"), name,
					   where ? " on " : "", where ?: "");

	result.subject = subject;
	run->tell(run->context, &result);
	free(result.text);
}

static void try_breakpoint(const struct verification *run)
{
	auto_mem char *event = xasprintf("mem:%p/8:w:u", workload_watched());

	/* x86 reports a write when it is done. */
	run_trial(run, &(struct trial){ event, WORKLOAD_STORE, SKID_ONE }, NULL, false);
}

static void try_core(const struct verification *run, const char *where)
{
	for (size_t i = 0; i < ARRAY_SIZE(core_trials); i++)
		run_trial(run, &core_trials[i], where, true);
}

static void try_kind_of_core(const struct verification *run, const struct pmu *pmu)
{
	cpu_set_t before, cpus;

	sched_getaffinity(0, sizeof(before), &before);
	CPU_ZERO(&cpus);
	vector_for_each(cpu, &pmu->cpus)
		CPU_SET(*cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) == 0)
		try_core(run, pmu->name);
	else
		run->tell(run->context,
			  &(struct check_result){ pmu->name, CHECK_UNKNOWN,
						  "not tried: we may run on none of its CPUs" });
	sched_setaffinity(0, sizeof(before), &before);
}

void check_verify(unsigned frequency, check_listener *tell, void *context)
{
	const struct verification run = { frequency, tell, context };
	auto_catalog struct catalog catalog = catalog_of_this_machine();

	for (size_t i = 0; i < ARRAY_SIZE(kernel_trials); i++)
		run_trial(&run, &kernel_trials[i], NULL, false);
	if (machine_can_sample_breakpoints())
		try_breakpoint(&run);
	if (!catalog_is_hybrid(&catalog)) {
		try_core(&run, NULL);
		return;
	}
	vector_for_each(pmu, catalog_pmus(&catalog)) {
		if (pmu->core)
			try_kind_of_core(&run, pmu);
	}
}
