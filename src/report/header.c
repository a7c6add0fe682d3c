/* Scripts rely on the first four lines. */
#include "report/header.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/labels.h"
#include "report/counts.h"
#include "report/histogram.h"

/* As perf does it: 40999 is 40K. */
static void print_short_count(uint64_t count, FILE *out)
{
	static const char *const units[] = { "", "K", "M", "G" };
	size_t unit = 0;

	for (; count > 1000 && unit < 3; unit++)
		count /= 1000;
	fprintf(out, "%" PRIu64 "%s", count, units[unit]);
}

static void print_seconds(uint64_t ns, FILE *out)
{
	fprintf(out, "%llu.%06llu (sec)", ns / NS_PER_SECOND, ns % NS_PER_SECOND / 1000);
}

static void print_lost_total(const struct profile_event *event, FILE *out)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < event->loss_count; i++)
		lost += event->losses[i].count;
	fprintf(out, "# Lost samples: %" PRIu64 "\n", lost);
}

static void print_loss_reasons(const struct profile_event *event, FILE *out)
{
	for (size_t i = 0; i < event->loss_count; i++) {
		const struct reason_count *loss = &event->losses[i];
		auto_mem char *reason = text_printable(loss->reason);

		if (loss->count)
			fprintf(out, "#   %s: %" PRIu64 " (%.2f%% of those taken)\n", reason,
				loss->count, percent_of(loss->count, event->info.taken));
	}
}

static uint64_t truncated_weight(const struct profile *profile, const struct profile_event *event)
{
	auto_mem bool *is_truncated = xcalloc(profile->node_count, sizeof(*is_truncated));
	uint64_t weight = 0;

	for (uint32_t i = 0; i < profile->node_count; i++) {
		struct tree_node node = profile->nodes[i];

		is_truncated[i] = node.parent == NO_NODE
					  ? frame_is_marker(profile, node.value, TRUNCATED_NAME)
					  : is_truncated[node.parent];
	}
	for (size_t i = 0; i < event->sample_count; i++)
		weight += is_truncated[event->samples[i].stack] ? event->samples[i].weight : 0;
	return weight;
}

static void print_stack_quality(const struct profile *profile, const struct profile_event *event,
				FILE *out)
{
	uint64_t truncated = MIN(event->info.truncated, event->reported);

	/* Other programs' profiles do not say how their walks ended. */
	if (!event->info.has_stacks || !event->reported || !(event->walk_end_count || truncated))
		return;

	/* Rounded down, so that 100.00% means every one. */
	unsigned int share =
		(unsigned __int128)(event->reported - truncated) * 10000 / event->reported;

	fprintf(out, "# Whole stacks: %u.%02u%%\n", share / 100, share % 100);
	/* One long block can outweigh thousands of samples. */
	if (truncated)
		fprintf(out, "# Truncated stacks: %" PRIu64 " (%.2f%% of the event count)\n",
			truncated, percent_of(truncated_weight(profile, event), event->weight));
}

static void print_unsampled(const struct profile_event_info *info, FILE *out)
{
	if (!info->unsampled)
		return;
	if (info->desc.unit == UNIT_NANOSECONDS) {
		fputs("# Unsampled time: ", out);
		print_seconds(info->unsampled, out);
	} else {
		fprintf(out, "# Unsampled count: %" PRIu64, info->unsampled);
	}
	fprintf(out, ", %.2f%% of the counter's reading\n",
		percent_of(info->unsampled, info->count));
}

static void print_idle(const struct profile_event_info *info, FILE *out)
{
	if (info->idle)
		fprintf(out,
			"# Idle: %.2f%% of the counter's reading is left out; --idle keeps it\n",
			percent_of(MIN(info->idle, info->count), info->count));
}

static void print_multiplexing(const struct profile_event_info *info, FILE *out)
{
	/* A clock's two times differ by the moments in which it is started. */
	if (info->running_ns >= info->enabled_ns - info->enabled_ns / 1000)
		return;
	if (!info->running_ns)
		fputs("# Multiplexed: it never had a counter; give fewer events\n", out);
	else
		fprintf(out,
			"# Multiplexed: it had a counter for %.2f%% of the time, so the true count is "
			"about %.2f times as large; give fewer events\n",
			percent_of(info->running_ns, info->enabled_ns), counts_scale(info));
}

static void print_unit(const struct profile_event_info *info, FILE *out)
{
	auto_mem char *unit = text_printable(info->unit);

	if (*unit && (info->desc.unit == UNIT_OTHER || info->desc.unit == UNIT_BYTES))
		fprintf(out, "# Unit: %s\n", unit);
}

static void print_folded_labels(const struct profile *profile, const struct profile_event *event,
				FILE *out)
{
	uint64_t count = samples_with_other_values(profile, event);

	if (count)
		fprintf(out,
			"# Folded labels: %" PRIu64
			" (%.2f%% of the samples) have " OTHER_VALUE_NAME
			" for a rare value; raise --max-memory\n",
			count, percent_of(count, event->reported));
}

static void print_slicing(const struct slicing *slicing, FILE *out)
{
	if (!slicing->quantum_ns)
		return;
	fprintf(out, "# Time quantum: %g ms", (double)slicing->quantum_ns / NS_PER_MS);
	if (slicing->coarse_ns > slicing->quantum_ns && slicing->coarse_until_ns > slicing->from_ns)
		fprintf(out, ", but up to %.0f ms in the first %.3f s, to save memory",
			(double)slicing->coarse_ns / NS_PER_MS,
			(double)slicing->coarse_until_ns / NS_PER_SECOND);
	fputc('\n', out);
	if (slicing->to_ns)
		fprintf(out, "# Time range: %.3f to %.3f (sec)\n",
			(double)slicing->from_ns / NS_PER_SECOND,
			(double)slicing->to_ns / NS_PER_SECOND);
}

static void print_sampling(const struct profile *profile, const struct profile_event_info *info,
			   FILE *out)
{
	if (info->throttled)
		fprintf(out,
			"# Throttled: %" PRIu64
			" times; lower the rate, or raise kernel.perf_event_max_sample_rate\n",
			info->throttled);
	print_multiplexing(info, out);
	print_unit(info, out);
	print_slicing(&profile->slicing, out);
}

static void print_gaps(const struct profile *profile, const struct profile_event *event, FILE *out)
{
	const struct profile_event_info *info = &event->info;

	if (info->folded)
		fprintf(out,
			"# Folded stacks: %" PRIu64 " (%.2f%% of the samples) end in " FOLDED_NAME
			"; raise --max-memory\n",
			info->folded, percent_of(info->folded, event->reported));
	print_folded_labels(profile, event, out);
	print_unsampled(info, out);
	print_idle(info, out);
	fputs("#\n", out);
}

void report_event_remarks(const struct profile *profile, const struct profile_event *event,
			  FILE *out)
{
	print_loss_reasons(event, out);
	print_sampling(profile, &event->info, out);
	print_gaps(profile, event, out);
}

void report_event_header(const struct profile *profile, const struct profile_event *event,
			 const struct screen *screen, FILE *out)
{
	const struct profile_event_info *info = &event->info;
	auto_mem char *name = text_printable(info->name);
	auto_mem char *requested = text_printable(info->requested);

	fputs("# Samples: ", out);
	if (info->counts_unknown)
		fputs("unknown number", out);
	else
		print_short_count(event->reported, out);
	fprintf(out, " of event '%s'\n", name);
	fprintf(out, "# Event count (approx.): %" PRIu64 "\n", event->weight);
	if (info->has_times) {
		fputs("# Total sampling time  : ", out);
		print_seconds(MAX(info->last_time_ns, info->first_time_ns) - info->first_time_ns,
			      out);
		fputc('\n', out);
	}
	print_lost_total(event, out);
	print_loss_reasons(event, out);
	if (info->replaced)
		fprintf(out, "# Event replaced: '%s' was requested, '%s' was used\n", requested,
			name);
	if ((info->precise_ip || info->desc.precision) && !(info->replaced && screen->width))
		fprintf(out, "# Precise level: %" PRIu32 "\n", info->precise_ip);
	print_sampling(profile, info, out);
	print_stack_quality(profile, event, out);
	print_gaps(profile, event, out);
}
