/* Taking text apart, and making other people's safe to show. Results are the caller's to free. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define BLANKS " \t\r\n"

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* Without the BLANKS at either end. */
char *text_trimmed(const char *text);
char *text_trimmed_between(const char *start, const char *end);

/* Replaces whatever is not a UTF-8 character with U+FFFD. */
char *text_valid_utf8(const char *text);

/* The same, and each control character (C0, C1, DEL, line and direction marks) becomes a space. */
char *text_printable(const char *text);
