/*
 * The event `live`. As it is collected it holds a sample for each sampled allocation, labelled with
 * its site. Those give the stacks of the blocks that BPF still has at the end of a profile.
 */
#pragma once

#include "loader/probe_hooks.h"
#include "profile/profile.h"

/* A zeroed one is empty. */
struct live_heap {
	/* To be read just before each cut, so that every block's sample is in a profile. */
	held_block_list blocks;
	struct profile *sites; /* the samples from earlier profiles that blocks may refer to */
};

void live_heap_deinit(struct live_heap *heap);

/* Consumes the profile and the blocks. Returns the profile with those as its event's samples. */
struct profile *live_heap_settle(struct live_heap *heap, struct profile *profile, uint32_t event);
