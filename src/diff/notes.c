/* What a diff says on stderr, whatever its outputs are. */
#include <string.h>

#include "base/alloc.h"
#include "diff/model.h"
#include "report/flame_notices.h"
#include "report/selection.h"

#define REGRESSIONS_NAMED 10

static void list_event_doubts(const struct diff *diff, notice_list *doubts)
{
	const struct diff_event *first = diff->events.items;

	if (!same_event(&first->sides[BEFORE]->info.desc, &first->sides[AFTER]->info.desc) &&
	    strcmp(first->sides[BEFORE]->info.name, first->sides[AFTER]->info.name))
		vector_push(
			doubts,
			xasprintf(
				"comparing shares of different events: '%s' before and '%s' after",
				first->sides[BEFORE]->info.name, first->sides[AFTER]->info.name));
	for (int side = 0; side < SIDE_COUNT && !diff->report.event; side++) {
		const struct profile *profile = &diff->alignment.profiles[side];

		for (uint32_t i = 0; i < profile->event_count; i++) {
			if (!diff_compares(diff, side, &profile->events[i]))
				vector_push(doubts, xasprintf("'%s' is left out: only %s has it",
							      profile->events[i].info.name,
							      diff->titles[side]));
		}
	}
}

static bool any_row_matches(const struct diff *diff)
{
	vector_for_each(event, &diff->events) {
		vector_for_each(row, &event->rows) {
			const uint64_t *totals = row->columns[ORDER_TOTAL].weights;

			if (totals[BEFORE] && totals[AFTER])
				return true;
		}
	}
	return false;
}

void diff_list_doubts(const struct diff *diff, notice_list *doubts)
{
	const struct diff_event *first = diff->events.items;
	bool by_id =
		report_has_key(&diff->report, SORT_PID) || report_has_key(&diff->report, SORT_TID);

	list_event_doubts(diff, doubts);
	if (first->rows.size && first->weights[BEFORE] && first->weights[AFTER] &&
	    !any_row_matches(diff))
		vector_push(
			doubts,
			xasprintf(
				"no row is in both profiles: %s",
				by_id ? "ids change from run to run, so leave pid and tid out of -s"
				      : "if commands or files were renamed, try -s symbol"));
}

void diff_note_doubts(const struct diff *diff)
{
	auto_notices notice_list doubts = { 0 };

	diff_list_doubts(diff, &doubts);
	vector_for_each(doubt, &doubts)
		note("%s", *doubt);
	if (!diff->rows_compared)
		selection_note_unmatched(&diff->alignment.profiles[AFTER], &diff->report);
}

static char *row_name(const struct diff *diff, const struct diff_row *row)
{
	char *text = xstrdup("");

	for (unsigned int i = 0; i < diff->report.key_count; i++) {
		struct key_value value = row_value(row->keys, &row->row, diff->report.keys[i]);

		if (value.text && !strcmp(value.text, UNKNOWN_NAME) &&
		    diff->report.keys[i] != SORT_SYMBOL)
			continue;

		auto_mem char *before = text;

		text = value.text ? xasprintf("%s %.300s", before, value.text)
				  : xasprintf("%s %d", before, value.number);
	}
	return text;
}

static void note_total(const struct diff *diff, const struct diff_event *event)
{
	if (!diff->has_gate || !event->has_intervals || !diff_has_cost(event))
		return;

	auto_mem char *total = diff_total_text(diff, event);
	const char *name = event->sides[AFTER]->info.name;
	bool fails = diff_fails_gate(diff);

	if (event->total_regressed)
		note("regression in '%s': the total grew from %s", name, total);
	else if (!diff->is_absolute && (fails ? event->total.interval.high < 0
					      : event->total.interval.low > diff->gate_points))
		note("the gate compares shares and %s, but the total of '%s' %s from %s: if both did the same work, add --absolute",
		     fails ? "fails" : "passes", name, fails ? "fell" : "grew", total);
}

void diff_note_regressions(const struct diff *diff)
{
	size_t count = 0;

	vector_for_each(event, &diff->events) {
		note_total(diff, event);
		vector_for_each(row, &event->rows) {
			if (!row->regressed || count++ >= REGRESSIONS_NAMED)
				continue;

			const struct diff_measure *measure = &row->columns[diff->column];
			auto_mem char *name = row_name(diff, row);

			note("regression in '%s': %s grew from %.2f%% to %.2f%%%s, by at least %.2f points:%s",
			     event->sides[AFTER]->info.name,
			     diff->column == ORDER_SELF ? "self" : "total", measure->shares[BEFORE],
			     measure->shares[AFTER], diff->is_absolute ? " of the old total" : "",
			     measure->interval.low, name);
		}
	}
	if (count > REGRESSIONS_NAMED)
		note("%zu more rows regressed", count - REGRESSIONS_NAMED);
}
