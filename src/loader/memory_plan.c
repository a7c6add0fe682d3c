#include "loader/memory_plan.h"

#include <sys/param.h>

#include "records.h"
#include "unwind_table.h"

#define MIB (1ULL << 20)

/* An entry of the file table, with the kernel's overhead. */
#define FILE_ENTRY_BYTES 160

/*
 * A compiler's samples nearly all get a record of about 250 bytes. At that rate a buffer is half
 * full, and asks for a drain, after a quarter of a second, and the collector has as long to come.
 */
#define BYTES_PER_SAMPLE_SECOND 128
/* Room for the stacks copied while the collector reads a large program for the first time. */
#define DEFAULT_MIN_BUFFER (4 * MIB)
#define DEFAULT_MAX_BUFFER (64 * MIB)
/* The verifier allows no offset of 512 MiB. */
#define MAX_BUFFER (256 * MIB)
#define MIN_BLOCKS_PER_CPU 2

/* All of libc takes 25,000 rows, and a run of clang 900,000. Larger machines run more programs. */
#define DEFAULT_RULE_ROWS (1 << 21)
#define RULE_ROWS_PER_CPU (1 << 17)
#define HIGH_RATE 500

#define DEFAULT_HEAP (384 * MIB)
#define HEAP_PER_CPU (8 * MIB)

size_t memory_plan_rule_bytes(const struct memory_plan *plan)
{
	return sizeof(struct unwind_table) + plan->rule_rows * sizeof(union rule_row);
}

static uint64_t wanted_rule_rows(const struct memory_needs *needs)
{
	if (needs->budget)
		return needs->budget / 4 / sizeof(union rule_row);
	/* At a low rate the table is refilled too seldom for that to matter. */
	if (needs->whole_machine && needs->samples_per_cpu_second >= HIGH_RATE)
		return UNWIND_TABLE_MAX_ROWS;
	return MAX(DEFAULT_RULE_ROWS, (uint64_t)needs->sampled_cpus * RULE_ROWS_PER_CPU);
}

static uint32_t rule_rows(const struct memory_needs *needs)
{
	uint32_t rows = UNWIND_TABLE_MIN_ROWS;

	if (!needs->uses_rules)
		return 1;
	while (rows < UNWIND_TABLE_MAX_ROWS && 2ULL * rows <= wanted_rule_rows(needs))
		rows *= 2;
	return rows;
}

int memory_plan_make(const struct memory_needs *needs, struct memory_plan *plan, struct error *err)
{
	uint64_t least = needs->sampled_cpus * MIN_BLOCKS_PER_CPU * BLOCK_BYTES;
	uint64_t buffer =
		needs->sampled_cpus * needs->samples_per_cpu_second * BYTES_PER_SAMPLE_SECOND;

	plan->rule_rows = rule_rows(needs);
	buffer = MAX(MIN(buffer, DEFAULT_MAX_BUFFER), MAX(least, DEFAULT_MIN_BUFFER));
	plan->heap_bytes = DEFAULT_HEAP + needs->sampled_cpus * HEAP_PER_CPU;
	if (needs->budget) {
		uint64_t others = needs->cpu_state_bytes + FILE_TABLE_ENTRIES * FILE_ENTRY_BYTES +
				  2 * BUFFER_SLACK;
		uint64_t fixed = others + memory_plan_rule_bytes(plan);

		/* The remedy leaves room for the rules that a larger budget would get. */
		if (needs->budget < fixed + 2 * least)
			return error_usage(err,
					   "--max-memory is too small for this machine's CPUs: "
					   "give at least %lluM, or leave it out",
					   howmany((fixed + 2 * least) * 4 / 3, MIB));
		/* The buffers get at most half of what is left. */
		buffer = MIN(MAX(buffer, needs->budget / 16), (needs->budget - fixed) / 4);
		buffer = MIN(MAX(buffer, least), MAX_BUFFER);
		plan->heap_bytes = needs->budget - fixed - 2 * buffer;
	}
	plan->buffer_bytes = buffer / BLOCK_BYTES * BLOCK_BYTES;
	return 0;
}
