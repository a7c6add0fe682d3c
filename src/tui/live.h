/* top's loop: drains the recorder, answers keys and draws. */
#pragma once

#include "recorder/recorder.h"
#include "report/report.h"

struct live_options {
	const struct report_options *report;
	uint64_t refresh_ns;
	int quit_fd; /* readable when we are asked to end */
};

/* Runs until the user quits, and returns the profile last shown. The recorder must have started. */
int live_run(struct recorder *recorder, const struct live_options *options, struct profile **ret,
	     struct error *err);
/* The same for a saved profile, which it takes. */
int live_browse(struct profile *profile, const struct live_options *options, struct error *err);
