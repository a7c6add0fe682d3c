/*
 * Sequences of labels that share their tails: a chain is a label and the chain that follows it.
 * Call graphs need every tail of every stack, and here those cost no more than the stacks.
 */
#pragma once

#include "base/intern.h"

#define EMPTY_CHAIN 0

struct chain {
	uint32_t start, length; /* in `labels` */
};

struct chains {
	struct intern links;	     /* of label and tail; a chain's id is 1 + that of its link */
	VECTOR(struct chain) chains; /* by id */
	VECTOR(uint32_t) labels;
};

void chains_init(struct chains *chains);
void chains_deinit(struct chains *chains);

/* ids[i] gets the chain that starts at labels[i]. */
void chains_add(struct chains *chains, const uint32_t *labels, uint32_t count, uint32_t *ids);

/*
 * Each chain's place in a dictionary order, by id: chains that start alike are neighbours, the
 * shortest first. The caller frees the array.
 */
uint32_t *chains_rank(const struct chains *chains);

static inline const uint32_t *chain_labels(const struct chains *chains, uint32_t id)
{
	return chains->labels.items + chains->chains.items[id].start;
}

static inline uint32_t chain_length(const struct chains *chains, uint32_t id)
{
	return chains->chains.items[id].length;
}
