#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

static struct {
	pthread_mutex_t lock;
	note_sink *sink;
	void *context;
	_Atomic pid_t owner; /* a forked child may have inherited the lock held */
} notes = { .lock = PTHREAD_MUTEX_INITIALIZER };

void error_fill(struct error *err, int code, bool usage, const char *format, ...)
{
	va_list args;

	err->code = code;
	err->usage = usage;
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
}

void error_fill_errno(struct error *err, const char *format, ...)
{
	int code = errno;
	char what[sizeof(err->message)];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	error_fill(err, code, false, "%s: %s", what, strerror(code));
}

void note_set_sink(note_sink *sink, void *context)
{
	pthread_mutex_lock(&notes.lock);
	notes.sink = sink;
	notes.context = context;
	notes.owner = getpid();
	pthread_mutex_unlock(&notes.lock);
}

void note_print(const char *line)
{
	fprintf(stderr, NOTE_PREFIX "%s\n", line);
}

static bool give_to_sink(const char *line)
{
	if (notes.owner != getpid())
		return false;
	pthread_mutex_lock(&notes.lock);

	note_sink *sink = notes.sink;

	if (sink)
		sink(notes.context, line);
	pthread_mutex_unlock(&notes.lock);
	return sink;
}

void note(const char *format, ...)
{
	char message[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	auto_mem char *printable = text_printable(message);

	if (!give_to_sink(printable))
		note_print(printable);
}
