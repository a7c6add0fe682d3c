#include "recorder/advice.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "kernel/features.h"

/* Less than this share of a profile is not worth a note. */
#define NOTABLE_PERCENT 10.0
/* Each counter leaves a part of a period unsampled, so a short run always has some. */
#define NOTABLE_UNSAMPLED_SAMPLES 25
#define NOTABLE_SAMPLES 100
#define FILES_NAMED 3

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}

static bool first_time(bool *given)
{
	bool first = !*given;

	*given = true;
	return first;
}

void advise_on_replaced_events(const event_list *events)
{
	vector_for_each(event, events) {
		if (event->replaced)
			note("this machine cannot sample '%s': using '%s' instead (--strict fails instead)",
			     event->requested, event->name);
	}
}

void advise_before_sampling(const event_list *events)
{
	struct kernel_version kernel = kernel_version_running();
	bool wants_stacks = false;

	vector_for_each(event, events) {
		wants_stacks |= event->call_graph != CALL_GRAPH_NO;
	}
	if (wants_stacks && !kernel_has(KERNEL_SAFE_USER_READS))
		note("reading user memory can deadlock Linux %u.%u.%u, so user stacks are only their "
		     "leaf: upgrade to 6.1.36, 6.3.10 or later for whole ones",
		     kernel.major, kernel.minor, kernel.patch);
}

static void advise_on_losses(const struct profile_event *event)
{
	static const struct {
		const char *reason, *remedy;
	} remedies[] = {
		{ "buffer-full", "give a larger --max-memory or a lower -F" },
		{ "new-cpu", "a CPU was added to the machine, so start again" },
		{ "nested", "too many events interrupted one another, so give fewer" },
		{ "skid",
		  "they came after a switch between user and kernel, so add :pp or drop :u and :k" },
	};

	for (size_t i = 0; i < event->loss_count; i++) {
		const struct reason_count *loss = &event->losses[i];
		const char *remedy = loss->reason;

		for (size_t r = 0; r < ARRAY_SIZE(remedies); r++)
			remedy = strcmp(loss->reason, remedies[r].reason) ? remedy
									  : remedies[r].remedy;
		note("%" PRIu64 " samples of '%s' (%.2f%%) were lost: %s", loss->count,
		     event->info.name, percent(loss->count, event->info.taken), remedy);
	}
}

static void advise_on_gaps(struct advice *given, const struct profile_event *event,
			   uint64_t samples_per_second)
{
	const struct profile_event_info *info = &event->info;
	double unsampled = percent(info->unsampled, info->count);
	double expected = (double)info->running_ns / NS_PER_SECOND * samples_per_second;

	advise_on_losses(event);
	if (info->folded && first_time(&given->on_folded))
		note("%.1f%% of the samples of '%s' had their rare stacks folded into their callers, "
		     "for lack of memory: give a larger --max-memory, or sample for less time",
		     percent(info->folded, info->taken), info->name);
	if (unsampled >= NOTABLE_PERCENT &&
	    unsampled / 100 * expected >= NOTABLE_UNSAMPLED_SAMPLES &&
	    first_time(&given->on_unsampled))
		note("%.0f%% of '%s' is unsampled. Tasks that end within one period give no sample: "
		     "use -a or a higher -F. The kernel also skips samples when it throttles, "
		     "during BPF map calls, and while a hypervisor has the CPU",
		     unsampled, info->name);
}

static void advise_on_rules(struct advice *given, const struct profile_event *event)
{
	for (size_t i = 0; i < event->walk_end_count; i++) {
		const struct reason_count *end = &event->walk_ends[i];
		double share = percent(end->count, event->reported);

		if (!strcmp(end->reason, "too-many-files") && first_time(&given->on_files))
			note("%" PRIu64 " stacks are cut, as too many new binaries ran at once "
			     "(too-many-files): give a larger --max-memory, or sample fewer programs",
			     end->count);
		if (!strcmp(end->reason, "rules-not-loaded") && share >= NOTABLE_PERCENT &&
		    end->count >= NOTABLE_SAMPLES && first_time(&given->on_rules))
			note("%.0f%% of the stacks are cut, as new code came faster than its unwind rules "
			     "could be loaded or kept: give --max-memory 256M, or a lower -F",
			     share);
	}
}

/* Only a file that was read has a size. */
static bool is_nameless(const struct profile *profile, const struct profile_frame *frame, bool read)
{
	const char *name = profile->functions[frame->lines[0].function].raw_name;
	const struct profile_mapping *mapping = &profile->mappings[frame->mapping];

	return mapping->kind == CODE_USER && mapping->path[0] == '/' && name[0] == '[' &&
	       read == (mapping->size > 0);
}

/* For the files that we could read, or for those that we could not. */
static void advise_on_names(bool *given, const struct profile *profile,
			    const struct profile_event *event, bool read)
{
	auto_mem uint64_t *weights = xcalloc(profile->mapping_count, sizeof(*weights));
	auto_mem char *files = xstrdup("");
	uint64_t total = 0;

	for (size_t i = 0; i < event->sample_count; i++) {
		const struct profile_sample *sample = &event->samples[i];
		const struct profile_frame *leaf =
			&profile->frames[profile->nodes[sample->stack].value];

		if (is_nameless(profile, leaf, read)) {
			weights[leaf->mapping] += sample->weight;
			total += sample->weight;
		}
	}
	if (percent(total, event->weight) < NOTABLE_PERCENT || !first_time(given))
		return;

	for (int named = 0; named < FILES_NAMED; named++) {
		uint32_t worst = 0;

		for (uint32_t i = 1; i < profile->mapping_count; i++)
			worst = weights[i] > weights[worst] ? i : worst;
		if (named && percent(weights[worst], event->weight) < 1)
			break;

		auto_mem char *before = files;

		files = xasprintf("%s%s%s (%.0f%%)", before, named ? ", " : "",
				  profile->mappings[worst].path,
				  percent(weights[worst], event->weight));
		weights[worst] = 0;
	}
	if (read)
		note("%.0f%% of the profile is in functions without names, in %s. Install their debug "
		     "symbols (the -dbgsym, -dbg or -debuginfo package), or do not strip them",
		     percent(total, event->weight), files);
	else
		note("%.0f%% of the profile has no names or callers, as we could not open %s. Unless "
		     "they were gone by then, run as root in the host's pid namespace, or grant "
		     "CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE and CAP_CHECKPOINT_RESTORE",
		     percent(total, event->weight), files);
}

void advise_on_profile(struct advice *given, const struct profile *profile,
		       const event_list *events, bool kernel_hidden)
{
	for (size_t i = 0; i < events->size; i++)
		advise_on_gaps(given, &profile->events[i], event_expected_rate(&events->items[i]));
	advise_on_rules(given, &profile->events[0]);
	advise_on_names(&given->on_names, profile, &profile->events[0], true);
	advise_on_names(&given->on_unread_files, profile, &profile->events[0], false);
	if (kernel_hidden && first_time(&given->on_hidden_kernel))
		note("kernel addresses are hidden, so kernel frames have no names: "
		     "grant CAP_SYSLOG, and set kernel.kptr_restrict below 2");
}
