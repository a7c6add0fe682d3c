#include "cli/series.h"

#include "base/clock.h"
#include "series/series.h"
#include "store/times.h"

static int check_usage(const struct settings *settings, const struct outputs *outputs,
		       struct error *err)
{
	const struct report_options *report = &settings->report;

	if (!settings->history.store || settings->operands.size)
		return error_usage(
			err,
			"--series reads a daemon's history: give --store DIR and no file. For one profile, use -s time");
	if (report->time_ranges || report_has_key(report, SORT_TIME))
		return error_usage(
			err,
			"a series has times of its own: leave out --time and -s time, and choose a span with --since and --until");
	for (enum report_format format = FORMAT_TABLE; format < FORMAT_END; format++) {
		if (outputs_use(outputs, format) && !format_can(format, FORMAT_SERIES))
			return error_usage(err,
					   "%s cannot hold a series: choose table, json or csv",
					   format_info(format)->name);
	}
	return 0;
}

int series_report(struct settings *settings, struct outputs *outputs, struct error *err)
{
	const struct history_settings *history = &settings->history;
	auto_free(store) struct store *store = NULL;
	auto_free(series) struct series *series = NULL;
	struct span span;

	if (settings->shown_events.size)
		settings->report.event =
			settings->shown_events.items[settings->shown_events.size - 1];
	if (check_usage(settings, outputs, err) < 0 ||
	    span_parse(history->since, history->until, clock_ns(CLOCK_REALTIME), &span, err) < 0 ||
	    store_open(history->store, &store, err) < 0 ||
	    series_load(store, span, &settings->report, (struct series_query){ 0 }, &series, err) <
		    0)
		return -1;
	if (series->longest_piece_ns / 10 * 9 > series->step_ns)
		note("some of this history is kept in pieces of %s, within which the series is flat",
		     duration_text(series->longest_piece_ns).text);
	if (!series->rows.size)
		note("no row is left: check the filters with a report of the same span");
	return outputs_write_with(outputs, series_write, series, err);
}
