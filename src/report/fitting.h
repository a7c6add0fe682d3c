/* Text that must fit a width, in a terminal's columns. The text must be printable. */
#pragma once

#include <stddef.h>

enum kept_part {
	KEEP_BOTH_ENDS, /* paths differ at their ends, and templates at both */
	KEEP_END,	/* a function's own name follows its namespaces */
};

size_t text_width(const char *text);
/* With "..." in place of what does not fit, for the caller to free. */
char *text_fitted(const char *text, size_t width, enum kept_part kept);
