/* jansson's values, without failure paths. */
#pragma once

#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

static inline json_t *json_count(uint64_t value)
{
	return json_integer(value < INT64_MAX ? value : INT64_MAX);
}

static inline json_t *json_count_if(bool known, uint64_t value)
{
	return known ? json_count(value) : json_null();
}

static inline json_t *json_real_or_null(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

/* Takes over `value`. */
static inline void json_put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, must_have(value));
}
