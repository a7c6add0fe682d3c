/*
 * Under precise_ip the hardware names the sampled instruction, but the stack is that of the
 * interrupt, some instructions later. In between the program may have called or returned.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is known of the function that a frame lies in. */
struct function_place {
	uint32_t mapping;
	bool known; /* whether a symbol or unwind data says where it starts */
	bool at_start;
	uint64_t start;
};

/* No interrupt is late by more calls than this. */
#define SKID_MAX_CALLS 8

/* How many frames to take off the inner end of the stack before the sampled one goes on. */
size_t skid_frames_to_drop(const struct function_place *sampled, const struct function_place *stack,
			   size_t depth);
