#include "diff/diff.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "diff/model.h"
#include "profile/labels.h"
#include "profile/pairing.h"
#include "profile/runs.h"

static void pair_all(struct diff *diff)
{
	const struct profile *before = &diff->alignment.profiles[BEFORE],
			     *after = &diff->alignment.profiles[AFTER];
	auto_mem uint32_t *partners = profile_pair_events(after, before);

	for (uint32_t i = 0; i < after->event_count; i++) {
		if (partners[i] != NO_PARTNER)
			vector_push(&diff->events,
				    (struct diff_event){ .sides = { &before->events[partners[i]],
								    &after->events[i] } });
	}
}

/* Without --event: all that measure the same, or else each side's first. */
static int pair_events(struct diff *diff, struct error *err)
{
	struct diff_event pair = { 0 };

	if (!diff->report.event)
		pair_all(diff);
	if (diff->events.size)
		return 0;
	for (int side = 0; side < SIDE_COUNT; side++) {
		struct error cause;

		if (report_find_event(&diff->alignment.profiles[side], diff->report.event,
				      &pair.sides[side], &cause) < 0) {
			error_fill(err, cause.code, cause.usage, "%.300s: %s", diff->titles[side],
				   cause.message);
			return -1;
		}
	}
	vector_push(&diff->events, pair);
	return 0;
}

static bool knows(const struct profile *profile, enum sort_key key)
{
	bool known = key == SORT_COMM && profile_has_label(profile, LABEL_COMM, NULL);

	for (uint32_t i = 0; key == SORT_DSO && i < profile->mapping_count; i++)
		known |= profile->mappings[i].kind == CODE_USER && *profile->mappings[i].path;
	return known;
}

/* A default key that only one side knows, as folded stacks know no files, would part every row. */
static void drop_one_sided_keys(struct report_options *options, const struct profile *before,
				const struct profile *after)
{
	unsigned int kept = 0;

	if (options->keys_chosen || !profile_has_samples(before) || !profile_has_samples(after))
		return;
	for (unsigned int i = 0; i < options->key_count; i++) {
		if (knows(before, options->keys[i]) == knows(after, options->keys[i]))
			options->keys[kept++] = options->keys[i];
	}
	options->key_count = kept;
}

bool diff_compares(const struct diff *diff, enum diff_side side, const struct profile_event *event)
{
	vector_for_each(pair, &diff->events) {
		if (pair->sides[side] == event)
			return true;
	}
	return false;
}

/* A regression in an event that is left out would pass unseen. */
static int check_all_paired(const struct diff *diff, struct error *err)
{
	for (int side = 0; side < SIDE_COUNT && !diff->report.event; side++) {
		const struct profile *profile = &diff->alignment.profiles[side];

		for (uint32_t i = 0; i < profile->event_count; i++) {
			if (!diff_compares(diff, side, &profile->events[i]))
				return error_set(
					err, 0,
					"--fail-over cannot watch '%.100s', as only %.300s has it: record both with the same events, or choose one with --event",
					profile->events[i].info.name, diff->titles[side]);
		}
	}
	return 0;
}

/* A rare event may have no samples, but a gate that watches nothing must not pass. */
static int check_gate(const struct diff *diff, struct error *err)
{
	bool watches = false;

	vector_for_each(event, &diff->events) {
		if (diff_lacks_counts(event))
			return error_usage(
				err,
				"--fail-over needs sample counts to tell noise from a regression, and %.300s has only "
				"weights: if they are the counts of folded stacks, add --value samples; else save the profile as .pb.gz",
				diff->titles[event->sides[BEFORE]->info.counts_unknown ? BEFORE
										       : AFTER]);
		watches |= event->has_intervals && event->rows.size;
	}
	if (watches)
		return 0;
	for (int side = 0; side < SIDE_COUNT; side++) {
		if (!diff->events.items->sides[side]->weight)
			return error_set(
				err, 0,
				"--fail-over has nothing to compare, as %.300s has no samples: profile for longer",
				diff->titles[side]);
	}
	return error_set(
		err, 0,
		"--fail-over has nothing to compare, as the filters leave no row: widen them");
}

static int check_costs(const struct diff *diff, struct error *err)
{
	const struct diff_event *first = diff->events.items;

	if (diff_has_cost(first))
		return 0;
	if (!first->weights[BEFORE])
		return error_set(
			err, 0,
			"--absolute has no total to compare with, as %.300s has no samples: profile for longer",
			diff->titles[BEFORE]);
	return error_set(
		err, 0,
		"--absolute cannot compare '%.100s' with '%.100s': record both with the same event",
		first->sides[BEFORE]->info.name, first->sides[AFTER]->info.name);
}

bool diff_fails_gate(const struct diff *diff)
{
	vector_for_each(event, &diff->events) {
		if (event->total_regressed)
			return true;
		vector_for_each(row, &event->rows) {
			if (row->regressed)
				return true;
		}
	}
	return false;
}

int diff_new(const struct diff_input *before, const struct diff_input *after,
	     const struct diff_options *options, struct diff **ret, struct error *err)
{
	auto_free(diff) struct diff *diff = xmalloc(sizeof(*diff));

	*diff = (struct diff){
		.titles = { text_printable(before->title), text_printable(after->title) },
		.report = *options->report,

		.column = options->report->children ? options->report->order : ORDER_SELF,
		.has_gate = options->has_gate,
		.is_absolute = options->is_absolute,
		.runs = { profile_run_count(before->profile), profile_run_count(after->profile) },
		.recorded_ns = { before->recorded_ns, after->recorded_ns },
		.gate_points = options->gate_points
	};
	/* Two builds may not inline the same calls. */
	diff->report.join_inlined = true;
	alignment_init(&diff->alignment,
		       frame_view_of(&diff->views[BEFORE], before->profile, &diff->report),
		       frame_view_of(&diff->views[AFTER], after->profile, &diff->report));
	if (pair_events(diff, err) < 0)
		return -1;
	drop_one_sided_keys(&diff->report, before->profile, after->profile);
	for (int side = 0; side < SIDE_COUNT; side++)
		diff->keys[side] = row_keys_new(&diff->alignment.profiles[side], &diff->report);
	diff_compare_rows(diff);
	if (diff->is_absolute && check_costs(diff, err) < 0)
		return -1;
	if (diff->has_gate && (check_gate(diff, err) < 0 || check_all_paired(diff, err) < 0))
		return -1;
	*ret = take(diff);
	return 0;
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	vector_for_each(event, &diff->events)
		vector_deinit(&event->rows);
	vector_deinit(&diff->events);
	for (int side = 0; side < SIDE_COUNT; side++) {
		row_keys_free(diff->keys[side]);
		free(diff->titles[side]);
		frame_view_deinit(&diff->views[side]);
	}
	alignment_deinit(&diff->alignment);
	free(diff);
}

int diff_check_format(enum report_format format, struct error *err)
{
	if (format == FORMAT_NONE || format_can(format, FORMAT_COMPARES))
		return 0;
	return error_usage(
		err,
		"a %s file cannot hold a diff: choose table, json, folded, markdown, svg or html",
		format_info(format)->name);
}

int diff_write(const struct diff *diff, enum report_format format, struct screen screen, FILE *out,
	       struct error *err)
{
	if (format == FORMAT_FOLDED)
		return diff_folded(diff, out, err);
	if (format == FORMAT_TABLE)
		diff_table(diff, screen, out);
	else if (format == FORMAT_JSON)
		diff_json(diff, out);
	else if (format == FORMAT_MARKDOWN)
		diff_markdown(diff, out);
	else if (format == FORMAT_SVG)
		diff_svg(diff, out);
	else if (format == FORMAT_HTML)
		diff_html(diff, out);
	return diff_check_format(format, err);
}
