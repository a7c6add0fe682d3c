/* Profiles written as text, and reports as strings. */
#pragma once

#include "profile/builder.h"
#include "report/report.h"

/*
 * `stack` is "main|work+helper|k:read", root first. "a+b" is b inlined into a. A frame is in
 * /bin/app, unless it starts with l: (libc), k: (kernel), j: (JIT) or m: (a marker).
 */
void sketch_add(struct profile_builder *builder, uint32_t event, struct profile_task task,
		const char *stack, uint64_t count, uint64_t weight);

/* One event, with one sample of weight 1 for each stack. The list ends with NULL. */
struct profile *sketch_profile(const char *comm, const char *const *stacks);

struct report_options sketch_options(const char *sort_keys);
char *sketch_report(const struct profile *profile, struct report_options options,
		    enum report_format format);

/* Compares with tests/golden/NAME, or rewrites that file if UPDATE_GOLDEN is set. */
void assert_golden(const char *name, const char *text);
void assert_contains(const char *text, const char *part);
char *sketch_read_file(const char *path);
