#include "collect/aggregate.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"

/* What each becomes in a profile: a frame with its lines and its share of names, and so on. */
#define PROFILE_BYTES_PER_FRAME 64
#define PROFILE_BYTES_PER_NODE 5 /* while it is folded, sorted or summed */
#define PROFILE_BYTES_PER_SUM 16
#define PROFILE_BYTES_PER_TEXT 128
#define PROFILE_BYTES_PER_LABEL_SET 128

/* A sample looks up many frames, and this way each takes one fetch from memory. */
struct frame_slot {
	uint64_t word;
	uint32_t id_plus_one;
} __attribute__((packed));

void aggregate_init(struct aggregate *aggregate)
{
	*aggregate = (struct aggregate){ .kernel_frames = INTERN_FIXED(struct kernel_frame),
					 .keys = INTERN_FIXED(struct sum_key) };
}

static void drop_frame_index(struct aggregate *aggregate)
{
	free(take(aggregate->frame_slots));
	aggregate->frame_slot_count = 0;
}

void aggregate_deinit(struct aggregate *aggregate)
{
	vector_deinit(&aggregate->frames);
	drop_frame_index(aggregate);
	intern_deinit(&aggregate->kernel_frames);
	prefix_tree_deinit(&aggregate->stacks);
	intern_deinit(&aggregate->texts);
	intern_deinit(&aggregate->label_sets);
	intern_deinit(&aggregate->keys);
	vector_deinit(&aggregate->sums);
	vector_deinit(&aggregate->slices);
}

void aggregate_restart(struct aggregate *aggregate)
{
	uint32_t closed_frames = aggregate->closed_frames;

	aggregate_deinit(aggregate);
	aggregate_init(aggregate);
	aggregate->closed_frames = closed_frames;
}

void aggregate_close(struct aggregate *aggregate)
{
	drop_frame_index(aggregate);
	prefix_tree_drop_index(&aggregate->stacks);
	free(take(aggregate->keys.slots));
	aggregate->keys.slot_count = 0;
}

static uint32_t first_slot(const struct aggregate *aggregate, uint64_t word)
{
	return (uint64_t)hash_number(word) * aggregate->frame_slot_count >> 32;
}

/* The slot that holds the word, or the empty one where it belongs. */
static inline struct frame_slot *find_slot(const struct aggregate *aggregate, uint64_t word)
{
	for (uint32_t i = first_slot(aggregate, word);;
	     i = i + 1 < aggregate->frame_slot_count ? i + 1 : 0) {
		struct frame_slot *slot = &aggregate->frame_slots[i];

		if (slot->word == word || !slot->id_plus_one)
			return slot;
	}
}

void aggregate_reindex_frames(struct aggregate *aggregate)
{
	aggregate->frame_slot_count = 3 * aggregate->frames.size + 256;
	aggregate->frame_slots = xreallocarray(aggregate->frame_slots, aggregate->frame_slot_count,
					       sizeof(struct frame_slot));
	memset(aggregate->frame_slots, 0, aggregate->frame_slot_count * sizeof(struct frame_slot));
	for (uint32_t id = 0; id < aggregate->frames.size; id++) {
		uint64_t word = aggregate->frames.items[id];

		*find_slot(aggregate, word) = (struct frame_slot){ word, id + 1 };
	}
}

void aggregate_prefetch_frames(const struct aggregate *aggregate, const uint64_t *words,
			       size_t count)
{
	for (size_t i = 0; i < count && aggregate->frame_slots; i++)
		__builtin_prefetch(&aggregate->frame_slots[first_slot(aggregate, words[i])]);
}

uint32_t aggregate_frame(struct aggregate *aggregate, uint64_t word)
{
	if (aggregate->frames.size >= aggregate->frame_slot_count / 3 * 2)
		aggregate_reindex_frames(aggregate);

	struct frame_slot *slot = find_slot(aggregate, word);

	if (!slot->id_plus_one) {
		vector_push(&aggregate->frames, word);
		*slot = (struct frame_slot){ word, aggregate->frames.size };
	}
	return slot->id_plus_one - 1;
}

uint64_t aggregate_kernel_word(struct aggregate *aggregate, struct kernel_frame frame)
{
	return frame_word(FRAME_OF_KERNEL,
			  intern_add(&aggregate->kernel_frames, &frame, sizeof(frame)));
}

uint32_t aggregate_labels(struct aggregate *aggregate, const struct raw_label *labels, size_t count)
{
	return intern_add(&aggregate->label_sets, labels, count * sizeof(*labels));
}

const struct raw_label *aggregate_label_set(const struct aggregate *aggregate, uint32_t id,
					    size_t *count)
{
	const struct raw_label *labels = intern_key(&aggregate->label_sets, id, count);

	*count /= sizeof(*labels);
	return labels;
}

uint32_t aggregate_add(struct aggregate *aggregate, const struct sum_key *key, struct sum sum)
{
	uint32_t id = intern_add(&aggregate->keys, key, sizeof(*key));

	if (id == aggregate->sums.size) {
		vector_push(&aggregate->sums, sum);
	} else {
		aggregate->sums.items[id].count += sum.count;
		aggregate->sums.items[id].period += sum.period;
	}
	return id;
}

size_t aggregate_bytes(const struct aggregate *aggregate)
{
	return aggregate->frames.size * (sizeof(uint64_t) + PROFILE_BYTES_PER_FRAME) +
	       aggregate->frame_slot_count * sizeof(struct frame_slot) +
	       intern_memory(&aggregate->kernel_frames) + prefix_tree_bytes(&aggregate->stacks) +
	       aggregate->stacks.nodes.size * PROFILE_BYTES_PER_NODE +
	       intern_memory(&aggregate->texts) + intern_memory(&aggregate->label_sets) +
	       aggregate->texts.bytes.size +
	       (size_t)aggregate->texts.count * PROFILE_BYTES_PER_TEXT +
	       (size_t)aggregate->label_sets.count * PROFILE_BYTES_PER_LABEL_SET +
	       intern_memory(&aggregate->keys) + aggregate->slices.size * BYTES_PER_SLICE +
	       aggregate->sums.size * (sizeof(struct sum) + PROFILE_BYTES_PER_SUM);
}
