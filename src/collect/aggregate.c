#include "collect/aggregate.h"

#include <string.h>

void tally_init(struct tally *tally)
{
	*tally = (struct tally){ .frames = INTERN_FIXED(struct raw_frame),
				 .tasks = INTERN_FIXED(struct raw_task),
				 .script_lines = INTERN_FIXED(struct script_line),
				 .keys = INTERN_FIXED(struct tally_key) };
}

void tally_restart(struct tally *tally)
{
	intern_deinit(&tally->chains);
	intern_deinit(&tally->tasks);
	intern_deinit(&tally->cgroups);
	intern_deinit(&tally->keys);
	vector_deinit(&tally->sums);
	memset(tally->events, 0, sizeof(tally->events));
}

void tally_deinit(struct tally *tally)
{
	tally_restart(tally);
	intern_deinit(&tally->frames);
	intern_deinit(&tally->script_lines);
	intern_deinit(&tally->script_texts);
}

uint32_t tally_frame(struct tally *tally, struct raw_frame frame)
{
	return intern_add(&tally->frames, &frame, sizeof(frame));
}

const struct chain *tally_chain(const struct tally *tally, uint32_t id, size_t *depth_or_null)
{
	size_t size;
	const struct chain *chain = intern_key(&tally->chains, id, &size);

	if (depth_or_null)
		*depth_or_null = (size - sizeof(*chain)) / sizeof(chain->callers[0]);
	return chain;
}

void tally_add(struct tally *tally, const struct tally_key *key, struct tally_sum sum)
{
	uint32_t id = intern_add(&tally->keys, key, sizeof(*key));

	vector_resize(&tally->sums, tally->keys.count);
	tally->sums.items[id].count += sum.count;
	tally->sums.items[id].period += sum.period;
}
