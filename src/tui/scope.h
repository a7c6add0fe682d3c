/* A choice of tasks that outlasts the profile in which it was made. */
#pragma once

#include "report/histogram.h"

/* A zeroed scope takes in every task. */
struct scope {
	bool uses[SORT_KEY_COUNT];
	struct key_value values[SORT_KEY_COUNT]; /* owns their text */
};

void scope_deinit(struct scope *scope);
bool scope_is_everything(const struct scope *scope);

/* Narrows the scope to a value of a key. Keys that describe code change nothing. */
void scope_narrow(struct scope *scope, enum sort_key key, struct key_value value);

/* Leaves only the scope's samples in the event, and returns memory for the caller to free. */
struct profile_sample *scope_select(const struct scope *scope, const struct profile *profile,
				    const struct report_options *options,
				    struct profile_event *event);

/* Such as "comm nginx, pid 12". The caller frees it. */
char *scope_describe(const struct scope *scope, const struct report_options *options);
