#include "cli/intervals.h"

#include <sys/param.h>

#include "base/clock.h"
#include "cli/session.h"
#include "cli/subcommand.h"
#include "profile/merge.h"
#include "report/output.h"

struct intervals {
	struct outputs *each;
	struct outputs *whole; /* NULL if there are none, as is `sum` */
	struct profile_merger *sum;
	bool has_reported;
};

static bool takes_intervals(enum report_format format)
{
	return format_can(format, FORMAT_REPEATS);
}

static int open_outputs(const struct settings *settings, struct intervals *intervals,
			struct error *err)
{
	auto_vector string_list each = { 0 };
	auto_vector string_list whole = { 0 };
	enum report_format format, on_stdout = settings->stdout_format;

	vector_for_each(path, &settings->output_paths) {
		if (report_format_of_path(*path, &format, err) < 0)
			return -1;

		string_list *paths = takes_intervals(format) ? &each : &whole;

		vector_push(paths, *path);
	}
	if (on_stdout && !takes_intervals(on_stdout))
		return error_usage(err, "-I prints tables, folded stacks or JSON: choose one with "
					"--format. Other files of -o get the whole run");
	if (whole.size) {
		intervals->sum = profile_merger_new((struct merge_options){
			.max_bytes = settings->recorder.max_memory ?: DEFAULT_SUM_BYTES });
		if (outputs_open(whole.items, whole.size, FORMAT_NONE, &intervals->whole, err) < 0)
			return -1;
	}
	return outputs_open(each.items, each.size, on_stdout, &intervals->each, err);
}

/* Consumes the profile. */
static int report_interval(const struct session *session, struct intervals *intervals,
			   struct profile *interval, struct error *err)
{
	auto_free(profile) struct profile *profile = interval;
	struct report_options options = session->settings->report;

	options.intervals = true;
	if (!intervals->has_reported && !intervals->whole)
		outputs_note_left_out(intervals->each, profile, &options);
	intervals->has_reported = true;
	if (intervals->sum && profile_merger_add(intervals->sum, profile, err) < 0)
		return -1;
	return outputs_write(intervals->each, profile, &options, err);
}

static int sample_intervals(struct session *session, struct intervals *intervals, struct error *err)
{
	uint64_t start = monotonic_ns(), length = session->settings->interval_ns;
	uint64_t end = session_deadline(session, start);

	while (!outputs_all_closed(intervals->each)) {
		/* On the start's grid, so that a slow report makes one interval longer, and no
		 * drift. */
		uint64_t next = start + ((monotonic_ns() - start) / length + 1) * length;

		if (recorder_run(session->recorder, MIN(next, end), session->signals.fd) !=
			    RECORDER_DEADLINE ||
		    next >= end)
			break;
		if (report_interval(session, intervals, recorder_cut(session->recorder), err) < 0)
			return -1;
	}
	return report_interval(session, intervals, session_finish_recorder(session), err);
}

static int sample_and_report(struct session *session, void *context, struct error *err)
{
	struct intervals *intervals = context;

	if (session_start_recorder(session, err) < 0)
		return -1;

	int result = sample_intervals(session, intervals, err);

	if (!intervals->sum)
		return result;

	/* What was sampled before a failure is still saved. */
	auto_free(profile) struct profile *sum = profile_merger_finish(take(intervals->sum));

	return outputs_write(intervals->whole, sum, &session->settings->report, err) ?: result;
}

int intervals_run(struct settings *settings)
{
	struct intervals intervals = { 0 };
	struct error err;
	int status = open_outputs(settings, &intervals, &err) < 0 ? fail(&err) : EXIT_SUCCESS;

	if (!status) {
		settings->targets.command_stdout_to_stderr = session_stdout_is_data(intervals.each);
		status = session_run(settings, sample_and_report, &intervals);
	}
	outputs_free(intervals.each);
	outputs_free(intervals.whole);
	profile_merger_free(intervals.sum);
	return status;
}
