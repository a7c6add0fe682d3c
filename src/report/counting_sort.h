#pragma once

#include <stdint.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/*
 * Returns the indexes in `order` (NULL: 0, 1, 2...), sorted stably by keys[index], which are all
 * below `key_count`. The caller frees them.
 */
static inline uint32_t *counting_sort(const uint32_t *order, uint32_t count, const uint32_t *keys,
				      uint32_t key_count)
{
	auto_mem uint32_t *places = xcalloc(key_count, sizeof(*places));
	uint32_t *sorted = xcalloc(count, sizeof(*sorted));

	for (uint32_t i = 0; i < count; i++)
		places[keys[i]]++;
	for (uint32_t key = 0, start = 0; key < key_count; key++)
		start += take_leaving(places[key], start);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t index = order ? order[i] : i;

		sorted[places[keys[index]]++] = index;
	}
	return sorted;
}
