#pragma once

#include <stdint.h>

/* Keys come from other people's files, so they must not be able to choose their collisions. */
extern uint64_t hash_seed;

static inline uint32_t hash_number(uint64_t number)
{
	uint64_t hash = (number ^ hash_seed) * 0x9e3779b97f4a7c15ULL;

	return (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL >> 32;
}
