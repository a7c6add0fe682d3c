/* Options whose value is one word from a list. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct alias {
	const char *name;
	int value;
};

/* An option's values: `names` is indexed by value. */
struct choices {
	const char *what;
	const char *const *names;
	size_t count;
	const struct alias *aliases; /* ends with a NULL name */
};

/* Returns the value that `text` names, whatever its letter case and the blanks around it. */
int report_choose(const char *text, const struct choices *choices, struct error *err);
