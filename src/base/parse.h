/* Numbers, durations, sizes and CPU lists as people write them. False: the text is not one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

/* The most CPUs that Linux can be built for. */
#define MAX_CPUS 8192

typedef VECTOR(int) cpu_list;

/* Decimal digits and nothing else. */
bool parse_unsigned(const char *text, uint64_t *value);

/* "10" and "0.5" are seconds; the units are ns, us, ms, s, m, h and d. At most 292 years. */
bool parse_duration(const char *text, uint64_t *ns);

/* "4096", "64M", "1.5GiB": powers of 1024, in either letter case. */
bool parse_size(const char *text, uint64_t *bytes);

/* Adds "0,2-5" to `cpus`, which ends up sorted and without repeats. */
bool parse_cpu_list(const char *text, cpu_list *cpus);
bool cpu_list_has(const cpu_list *cpus, int cpu);
