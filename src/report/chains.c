#include "report/chains.h"

#include <sys/param.h>

#include "report/counting_sort.h"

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

/*
 * From ranks by the first n labels to ranks by the first 2n, where `skips` leads n labels on.
 * Returns the number of ranks.
 */
static uint32_t refine_ranks(uint32_t *ranks, uint32_t rank_count, const uint32_t *skips,
			     uint32_t count)
{
	auto_mem uint32_t *seconds = xcalloc(count, sizeof(*seconds));

	for (uint32_t id = 0; id < count; id++)
		seconds[id] = ranks[skips[id]];

	auto_mem uint32_t *by_second = counting_sort(NULL, count, seconds, rank_count);
	auto_mem uint32_t *order = counting_sort(by_second, count, ranks, rank_count);
	uint32_t rank = 0, first = 0, second = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t id = order[i];

		rank += ranks[id] != first || seconds[id] != second;
		first = ranks[id];
		second = seconds[id];
		ranks[id] = rank;
	}
	return rank + 1;
}

/* By prefix doubling: comparing chains would take as long as they agree, which is most of them. */
uint32_t *chains_rank(const struct chains *chains)
{
	uint32_t count = chains->chains.size, rank_count = 1;
	auto_mem uint32_t *skips = xcalloc(count, sizeof(*skips));
	uint32_t *ranks = xcalloc(count, sizeof(*ranks));

	for (uint32_t id = 1; id < count; id++) {
		const struct link *link = intern_key(&chains->links, id - 1, NULL);

		ranks[id] = 1 + link->label;
		skips[id] = link->tail;
		rank_count = MAX(rank_count, ranks[id] + 1);
	}
	/* No two chains are equal, so in the end each has its own rank. */
	while ((rank_count = refine_ranks(ranks, rank_count, skips, count)) < count) {
		/* Downwards, since a tail's id is below that of its chain. */
		for (uint32_t id = count; id--;)
			skips[id] = skips[skips[id]];
	}
	return ranks;
}
