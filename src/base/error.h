/*
 * An error names the cause and the remedy, and is printed once, by the command. Functions that can
 * fail return a negative number and fill in their `struct error`.
 */
#pragma once

#include <stdbool.h>

#define NOTE_PREFIX "bpfprof: "

struct error {
	int code;   /* an errno value */
	bool usage; /* the command line was wrong: exit status 2 */
	char message[1024];
};

#define error_set(err, code, ...) (error_fill(err, code, false, __VA_ARGS__), -1)
#define error_usage(err, ...) (error_fill(err, 0, true, __VA_ARGS__), -1)
/* Appends ": " and the text of errno. */
#define error_from_errno(err, ...) (error_fill_errno(err, __VA_ARGS__), -1)

void error_fill(struct error *err, int code, bool usage, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
void error_fill_errno(struct error *err, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/*
 * Prints "bpfprof: ..." on stderr, or hands the message to the sink. Any thread may call it. Names
 * inside the message cannot drive a terminal.
 */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Gets one printable line at a time, without prefix or newline. It must not call note(). */
typedef void note_sink(void *context, const char *line);

/* NULL means stderr, as it does in a forked child. On return the earlier sink is no longer in use.
 */
void note_set_sink(note_sink *sink, void *context);
/* What note() does without a sink. */
void note_print(const char *line);
