#include "collect/rules.h"

#include <sys/param.h>

#include "base/clock.h"

/*
 * When the running code has more rules than the table holds, every snapshot would have them
 * computed anew. So loading is limited to half of the time, past a burst. Beyond that a full table
 * stays as it is, and stacks that need more are cut. This goes by the clock, since a collector that
 * waits for a CPU falls behind all the more.
 */
#define NS_PER_LOADING_NS 2
#define BURST_NS (2 * NS_PER_SECOND)

static void wait_for_programs(void *sampler)
{
	sampler_wait_for_programs(sampler);
}

void rules_init(struct rules *rules, struct sampler *sampler)
{
	uint32_t row_count;
	struct unwind_table *table = sampler_unwind_table(sampler, &row_count);

	*rules = (struct rules){ 0 };
	table_writer_init(&rules->writer, table, row_count, wait_for_programs, sampler);
}

void rules_deinit(struct rules *rules)
{
	table_writer_deinit(&rules->writer);
}

static bool may_empty(const struct rules *rules, uint64_t now_ns)
{
	return rules->rested_at_ns < now_ns + BURST_NS;
}

void rules_begin_drain(struct rules *rules, uint64_t now_ns)
{
	if (may_empty(rules, now_ns))
		rules->is_full = false;
}

bool rules_load(struct rules *rules, struct cfi *cfi, uint64_t frame)
{
	uint64_t start_ns = monotonic_ns();
	auto_free(chunk) struct chunk *chunk =
		cfi ? cfi_chunk(cfi, frame_offset(frame)) : chunk_new(frame_offset(frame));

	if (!chunk)
		return false;
	rules->writer.keep_when_full = !may_empty(rules, start_ns);
	rules->is_full = !table_writer_add_chunk(&rules->writer, frame, chunk);
	rules->rested_at_ns = MAX(rules->rested_at_ns, start_ns) +
			      NS_PER_LOADING_NS * (monotonic_ns() - start_ns);
	return true;
}
