/* Reading what perf wrote. Errors leave the file's name to the caller. */
#pragma once

#include "profile/input.h"
#include "profile/load.h"

/* The input's first bytes have been read, and none dropped. */
int read_perf_data(struct input *input, const struct load_options *options, struct profile **ret,
		   struct error *err);

/* Whether the bytes that have been read so far are the start of `perf script`'s text. */
bool is_perf_script(const struct input *input);
int read_perf_script(struct input *input, struct profile **ret, struct error *err);
