/* What the languages of frames are called. */
#pragma once

#include "profile/profile.h"

#define LANGUAGE_COUNT (LANGUAGE_PERL + 1)

/* "javascript", as saved profiles have it; "" for none. */
extern const char *const language_names[LANGUAGE_COUNT];
/* "[js] " before a name in a table, and "_[js]" after one in folded stacks; NULL for none. */
extern const char *const language_marks[LANGUAGE_COUNT];
extern const char *const language_suffixes[LANGUAGE_COUNT];
