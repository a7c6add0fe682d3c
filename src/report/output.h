/* The places that reports go to: the files of -o, and stdout. */
#pragma once

#include "report/report.h"

struct outputs;

/*
 * Call this before sampling, so that a wrong ending or an unwritable path is found early. No file
 * is created or changed yet. `stdout_format` is that of --format, or FORMAT_NONE without it: stdout
 * then gets the table if there are no paths, and nothing otherwise.
 */
int outputs_open(const char *const *paths, size_t path_count, enum report_format stdout_format,
		 struct outputs **ret, struct error *err);
void outputs_free(struct outputs *outputs);
DEFINE_AUTO_FREE(outputs)

/* Lets the next table that goes to a terminal go through a pager. */
void outputs_use_pager(struct outputs *outputs);

/* What stdout will carry, or FORMAT_NONE. */
enum report_format outputs_stdout_format(const struct outputs *outputs);

/* Whether any output, stdout included, has this format. */
bool outputs_use(const struct outputs *outputs, enum report_format format);

/*
 * Writes to each file, which appears whole or not at all, and then to stdout. One output's failure
 * does not stop the others. A closed pipe is no failure; SIGPIPE must be ignored. Later calls
 * append their reports.
 */
int outputs_write(struct outputs *outputs, const struct profile *profile,
		  const struct report_options *options, struct error *err);

/* Tells of the events and filters that none of the outputs will show. */
void outputs_note_left_out(const struct outputs *outputs, const struct profile *profile,
			   const struct report_options *options);

/* Errors of the stream are left in it. `screen` is zeroed unless it is a terminal. */
typedef int output_writer(const void *subject, enum report_format format, struct screen screen,
			  FILE *out, struct error *err);

/* As outputs_write(), for a subject other than a profile. */
int outputs_write_with(struct outputs *outputs, output_writer *writer, const void *subject,
		       struct error *err);

/* Whether every output was a pipe whose reader has gone, so that more reports are pointless. */
bool outputs_all_closed(const struct outputs *outputs);
