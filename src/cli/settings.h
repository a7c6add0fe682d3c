/* All that a user can ask for. Options fill it in, and a subcommand acts on it. */
#pragma once

#include "annotate/annotate.h"
#include "base/cleanup.h"
#include "cli/daemon_settings.h"
#include "push/options.h"
#include "recorder/recorder.h"
#include "report/report.h"

#define DEFAULT_EVENT "cycles:P"
#define DEFAULT_FREQUENCY 4000

typedef VECTOR(const char *) string_list;

/* Its strings are borrowed from the command line. */
struct settings {
	bool help, version, verbose, verify;

	/* Kept as text until all options are read, since -F and others apply to every event. */
	string_list events;		 /* -e */
	string_list shown_events;	 /* --event */
	const char *filters[MAX_EVENTS]; /* of `events`, or NULL */
	const char *latencies[MAX_EVENTS];
	size_t latency_count;
	bool off_cpu, wall, heap, wakers;
	struct event_defaults event_defaults; /* frequency and period are 0 unless given */
	struct target_options targets;
	struct recorder_options recorder;
	uint64_t duration_ns; /* 0: no limit */
	uint64_t repeats;     /* or 0 */
	uint64_t interval_ns; /* -I, or 0 */
	struct daemon_settings daemon;
	struct push_options push;
	struct history_settings history;

	string_list operands; /* of the subcommands that read saved profiles */
	bool has_gate;	      /* diff --fail-over */
	bool is_absolute;
	double gate_points;
	string_list sides[2];	/* diff --old and --new */
	unsigned int open_side; /* that takes the operands which follow, plus one */
	struct annotate_request annotate;

	string_list output_paths;
	enum report_format stdout_format;
	struct report_options report;
};

struct settings *settings_new(void);
void settings_free(struct settings *settings);
DEFINE_AUTO_FREE(settings)

/* Whether any output shows or keeps source lines or inlined frames. */
bool settings_need_lines(const struct settings *settings);
