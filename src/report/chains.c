#include "report/chains.h"

#include "base/alloc.h"
#include "base/cleanup.h"

/* Few enough that the places being written to all stay in the cache. */
#define DIGIT_BITS 11
#define DIGITS (1U << DIGIT_BITS)

struct link {
	uint32_t label, tail;
};

void chains_init(struct chains *chains)
{
	*chains = (struct chains){ .links = INTERN_FIXED(struct link) };
	vector_push(&chains->chains, (struct chain){ 0 });
}

void chains_deinit(struct chains *chains)
{
	intern_deinit(&chains->links);
	vector_deinit(&chains->chains);
	vector_deinit(&chains->labels);
}

void chains_add(struct chains *chains, const uint32_t *labels, uint32_t count, uint32_t *ids)
{
	size_t known = chains->chains.size;
	uint32_t tail = EMPTY_CHAIN;

	for (uint32_t i = count; i--;) {
		struct link link = { labels[i], tail };

		tail = ids[i] = 1 + intern_add(&chains->links, &link, sizeof(link));
		if (tail == chains->chains.size)
			vector_push(&chains->chains,
				    (struct chain){ chains->labels.size + i, count - i });
	}
	for (uint32_t i = 0; chains->chains.size > known && i < count; i++)
		vector_push(&chains->labels, labels[i]);
}

/* A chain that shares its rank with another, and what may tell them apart. */
struct tie {
	uint32_t keys[2]; /* the rank so far, and that of what follows */
	uint32_t id;
};

struct ranker {
	/* By id. A rank is the place of the first chain that starts with the same n labels. */
	uint32_t *ranks;
	bool *tied;
	struct tie *ties, *spare;
	uint32_t tie_count;
};

static void sort_ties_by(struct ranker *ranker, unsigned int key)
{
	uint32_t bits = 0;

	for (uint32_t i = 0; i < ranker->tie_count; i++)
		bits |= ranker->ties[i].keys[key];
	for (unsigned int shift = 0; shift < 32 && bits >> shift; shift += DIGIT_BITS) {
		const struct tie *ties = ranker->ties;
		uint32_t places[DIGITS] = { 0 };

		for (uint32_t i = 0; i < ranker->tie_count; i++)
			places[(ties[i].keys[key] >> shift) % DIGITS]++;
		for (uint32_t digit = 0, start = 0; digit < DIGITS; digit++)
			start += take_leaving(places[digit], start);
		for (uint32_t i = 0; i < ranker->tie_count; i++)
			ranker->spare[places[(ties[i].keys[key] >> shift) % DIGITS]++] = ties[i];
		ranker->ties = take_leaving(ranker->spare, ranker->ties);
	}
}

static bool still_tied(const struct tie *a, const struct tie *b)
{
	return a->keys[0] == b->keys[0] && a->keys[1] == b->keys[1];
}

static void break_ties(struct ranker *ranker)
{
	sort_ties_by(ranker, 1);
	sort_ties_by(ranker, 0);

	const struct tie *ties = ranker->ties;

	for (uint32_t i = 0, old_start = 0, start = 0; i < ranker->tie_count; i++) {
		if (ties[i].keys[0] != ties[old_start].keys[0])
			old_start = i;
		if (!still_tied(&ties[i], &ties[start]))
			start = i;
		if (start != old_start)
			ranker->ranks[ties[i].id] = ties[i].keys[0] + start - old_start;
		if (start == i &&
		    (i + 1 == ranker->tie_count || !still_tied(&ties[i], &ties[i + 1])))
			ranker->tied[ties[i].id] = false;
	}
	ranker->tie_count = 0;
}

/* By prefix doubling: comparing chains would take as long as they agree, which is most of them. */
uint32_t *chains_rank(const struct chains *chains)
{
	uint32_t count = chains->chains.size;
	auto_mem struct tie *ties = xcalloc(2UL * count, sizeof(*ties));
	/* What is left of a tied chain after the labels that its rank stands for. */
	auto_mem uint32_t *skips = xcalloc(count, sizeof(*skips));
	auto_mem bool *tied = xcalloc(count, sizeof(*tied));
	struct ranker ranker = { xcalloc(count, sizeof(uint32_t)), tied, ties, ties + count,
				 count };

	for (uint32_t id = 1; id < count; id++) {
		const struct link *link = intern_key(&chains->links, id - 1, NULL);

		ties[id] = (struct tie){ { 0, 1 + link->label }, id };
		skips[id] = link->tail;
		tied[id] = true;
	}
	/* No two chains are equal, so all ties end. */
	while (ranker.tie_count) {
		break_ties(&ranker);
		/* Downwards, since a tail's id is below that of its chain. */
		for (uint32_t id = count; id--;) {
			if (!tied[id])
				continue;
			ranker.ties[ranker.tie_count++] =
				(struct tie){ { ranker.ranks[id], ranker.ranks[skips[id]] }, id };
			skips[id] = skips[skips[id]];
		}
	}
	return ranker.ranks;
}
