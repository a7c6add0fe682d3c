#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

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

void note(const char *format, ...)
{
	char message[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	auto_mem char *printable = text_printable(message);
	fprintf(stderr, "bpfprof: %s\n", printable);
}
