/* The sum of many drains: frames, stacks, labels and counts, each stored once, and none named. */
#pragma once

#include "base/intern.h"
#include "base/prefix_tree.h"
#include "loader/buffer.h"
#include "profile/slices.h"

/*
 * A frame's word is as in frame.h if it is a marker or lies in a file. An address outside files
 * means different code at different times, so such a word is one of these kinds and an index.
 */
enum frame_kind {
	FRAME_OF_FILE,
	FRAME_OF_RUNTIME,     /* from runtimes_code() */
	FRAME_OF_KERNEL,      /* in `kernel_frames` */
	FRAME_OF_CLOSED_FILE, /* the symbolizer has named it, as the how-manieth */
};

static inline uint64_t frame_word(enum frame_kind kind, uint32_t index)
{
	return (uint64_t)kind << 62 | index;
}

static inline enum frame_kind frame_kind(uint64_t word)
{
	return word >> 62;
}

#define NO_FRAME UINT32_MAX

struct kernel_frame {
	uint64_t address, owner;
};

#define RAW_TEXT UINT32_MAX

struct raw_label {
	uint32_t key;  /* in `texts` */
	uint32_t unit; /* of a number, in `texts`; or RAW_TEXT */
	int64_t value; /* a number, or one of `texts` */
};

struct sum_key {
	uint32_t labels, node;
	uint32_t sampled; /* a frame, or NO_FRAME if it is the node's own */
	uint16_t event;
	uint16_t is_folded;
};

struct sum {
	uint64_t count, period;
};

struct aggregate {
	VECTOR(uint64_t) frames;
	struct frame_slot *frame_slots;
	uint32_t frame_slot_count;
	struct intern kernel_frames;
	uint32_t closed_frames;

	struct prefix_tree stacks; /* of `frames` */
	struct intern texts, label_sets;
	struct intern keys;
	VECTOR(struct sum) sums; /* of `keys` */
	struct slicing slicing;
	slice_list slices; /* of `sums` */

	struct event_totals events[MAX_EVENTS];
	uint64_t walk_ends[MAX_EVENTS][WALK_END_COUNT];
};

void aggregate_init(struct aggregate *aggregate);
void aggregate_deinit(struct aggregate *aggregate);

/* Forgets the samples. */
void aggregate_restart(struct aggregate *aggregate);

/* Frees the indexes that only adding needs. Frames and nodes can still be added. */
void aggregate_close(struct aggregate *aggregate);

uint32_t aggregate_frame(struct aggregate *aggregate, uint64_t word);
/* Has the CPU fetch what aggregate_frame() will read. */
void aggregate_prefetch_frames(const struct aggregate *aggregate, const uint64_t *words,
			       size_t count);
/* Call it after changing words in `frames`. */
void aggregate_reindex_frames(struct aggregate *aggregate);

uint64_t aggregate_kernel_word(struct aggregate *aggregate, struct kernel_frame frame);

/* The labels must come in the same order whenever they are the same. */
uint32_t aggregate_labels(struct aggregate *aggregate, const struct raw_label *labels,
			  size_t count);
const struct raw_label *aggregate_label_set(const struct aggregate *aggregate, uint32_t id,
					    size_t *count);

/* Returns its id. */
uint32_t aggregate_add(struct aggregate *aggregate, const struct sum_key *key, struct sum sum);

/* A slice, and its copy while they are sorted. */
#define BYTES_PER_SLICE (2 * sizeof(struct profile_slice))

/* The memory that it takes, and that turning it into a profile will add. */
size_t aggregate_bytes(const struct aggregate *aggregate);
