/* What works on this machine, found by trying where that is possible. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

enum check_status {
	CHECK_OK,
	CHECK_LIMITED, /* profiling works, with less */
	CHECK_UNKNOWN, /* it cannot be tried until something else is fixed */
	CHECK_FAILED,  /* profiling cannot work */
};

struct check_result {
	const char *subject;
	enum check_status status;
	char *text; /* what was found, and how to fix it */
};

typedef VECTOR(struct check_result) check_results;

/* `frequency` is the rate that the machine should allow. */
check_results check_machine(unsigned frequency);
void check_results_deinit(check_results *results);

typedef void check_listener(void *context, const struct check_result *result);

/* Profiles a known workload with each kind of event. It takes seconds, so it tells as it goes. */
void check_verify(unsigned frequency, check_listener *tell, void *context);
