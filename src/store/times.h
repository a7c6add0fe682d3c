/* Times as people write and read them, in the local zone. */
#pragma once

#include "base/error.h"
#include "store/piece.h"

/*
 * Each of `since` and `until` is NULL for an open end, "now", an age such as "1h", a time of day,
 * a date, both as in ISO 8601, or "@" and Unix seconds. Errors are usage errors.
 */
int span_parse(const char *since, const char *until, uint64_t now_ns, struct span *ret,
	       struct error *err);
/* "SINCE..UNTIL", where either may be empty. */
int span_parse_range(const char *text, uint64_t now_ns, struct span *ret, struct error *err);

struct time_text {
	char text[96];
};

/* "2026-03-01 03:10:00 to 03:15:00 +0100" */
struct time_text span_text(struct span span);
/* "2h 5m", "10s", "0.25s" */
struct time_text duration_text(uint64_t ns);
