#include "unit.h"

#include "base/alloc.h"
#include "unwind/copied_stack.h"
#include "unwind/table_writer.h"

#define CODE 0x400000
#define STACK 0x7000000
#define STACK_WORDS 256

static struct unwind_rule frame_of(int bytes)
{
	return (struct unwind_rule){
		.kind = RULE_SP, .base = REG_SP, .cfa_offset = bytes, .ra_slot = -1
	};
}

static void count_wait(void *waits)
{
	++*(int *)waits;
}

static struct chunk *random_chunk(uint64_t offset, int longest_row)
{
	struct chunk *chunk = chunk_new(offset);

	for (uint64_t start = chunk->start; start < chunk->end;) {
		uint64_t end = start + 1 + random() % longest_row;

		chunk_set_range(chunk, start, end, frame_of(8 + 8 * (random() % 300)));
		start = end;
	}
	return chunk;
}

TEST(the_table_finds_every_rule_and_stays_bounded)
{
	static const int longest_rows[] = { 1, 2, 40, 5000, 1000000 };
	auto_mem struct unwind_table *table = xcalloc(1, unwind_table_bytes(UNWIND_TABLE_MIN_ROWS));
	struct table_writer writer;
	int waits = 0;

	srandom(1);
	table_writer_init(&writer, table, UNWIND_TABLE_MIN_ROWS, count_wait, &waits);
	for (uint32_t round = 0; round < 20; round++) {
		uint64_t start = (uint64_t)round << 30;
		auto_free(chunk) struct chunk *chunk = random_chunk(start, longest_rows[round % 5]);
		uint64_t most_loads = writer.rows_used > UNWIND_TABLE_MIN_ROWS / 4 * 3 ? 2 : 1;

		assert_null(table_writer_find(&writer, file_frame(7, start)));
		for (uint64_t offset = chunk->start, loads = 0; offset < chunk->end; offset++) {
			if (!table_writer_find(&writer, file_frame(7, offset))) {
				assert_in_range(++loads, 1, most_loads);
				table_writer_add_chunk(&writer, file_frame(7, offset), chunk);
			}
			assert_memory_equal(table_writer_find(&writer, file_frame(7, offset)),
					    chunk_rule(chunk, offset), sizeof(struct unwind_rule));
		}
		assert_null(table_writer_find(&writer, file_frame(8, start)));
		assert_in_range(writer.rows_used, 1, UNWIND_TABLE_MIN_ROWS);
	}
	assert_true(waits > 0);
	assert_null(table_writer_find(&writer, file_frame(7, 0)));
	table_writer_deinit(&writer);
}

TEST(a_table_that_is_short_of_room_takes_a_part_of_each_chunk_and_then_the_rest)
{
	enum {
		FILES = 100
	};
	auto_mem struct unwind_table *table = xcalloc(1, unwind_table_bytes(UNWIND_TABLE_MIN_ROWS));
	struct table_writer writer;
	int waits = 0;

	srandom(2);

	auto_free(chunk) struct chunk *chunk = random_chunk(0, 40);

	assert_true(FILES * chunk->rows.size > 2 * UNWIND_TABLE_MIN_ROWS);
	table_writer_init(&writer, table, UNWIND_TABLE_MIN_ROWS, count_wait, &waits);
	for (uint32_t file = 1; file <= FILES; file++)
		table_writer_add_chunk(&writer, file_frame(file, 601 * file), chunk);
	for (uint32_t file = 1; file <= FILES; file++) {
		assert_non_null(table_writer_find(&writer, file_frame(file, 601 * file)));
		for (uint64_t offset = 0; offset < chunk->end; offset++) {
			const void *rule = table_writer_find(&writer, file_frame(file, offset));

			if (rule)
				assert_memory_equal(rule, chunk_rule(chunk, offset),
						    sizeof(struct unwind_rule));
		}
	}
	assert_null(table_writer_find(&writer, file_frame(FILES, 0)));
	table_writer_add_chunk(&writer, file_frame(FILES, 0), chunk);
	for (uint64_t offset = 0; offset < chunk->end; offset++)
		assert_memory_equal(table_writer_find(&writer, file_frame(FILES, offset)),
				    chunk_rule(chunk, offset), sizeof(struct unwind_rule));
	assert_int_equal(waits, 0);
	table_writer_deinit(&writer);
}

/* The rule of an address is the one at its offset, in steps of 16 bytes. */
static const struct unwind_rule *rule_by_offset(void *rules, uint64_t frame)
{
	return (const struct unwind_rule *)rules + frame_offset(frame) / 16;
}

static enum walk_end walk(struct unwind_rule *rules, size_t rule_count, const uint64_t *stack,
			  uint64_t fp, size_t *depth)
{
	struct code_mapping code = { CODE, CODE + 16 * rule_count,
				     file_frame(FILE_FIRST, 0) - CODE };
	struct copied_stack copy = {
		.state = { .pc = CODE, .sp = STACK, .fp = fp, .interrupted = true },
		.start = STACK,
		.bytes = stack,
		.size = 8 * STACK_WORDS,
		.mappings = &code,
		.mapping_count = 1
	};
	auto_vector frame_vector frames = { 0 };
	enum walk_end end = walk_copied_stack(&copy, 1000, rule_by_offset, rules, &frames);

	*depth = frames.size;
	return end;
}

TEST(a_saved_frame_pointer_serves_an_outer_frame)
{
	struct unwind_rule rules[] = { frame_of(16),
				       { .kind = RULE_FRAME_POINTER },
				       { .kind = RULE_END } };
	uint64_t stack[STACK_WORDS] = { STACK + 80, CODE + 20, [10] = 0, CODE + 40 };
	size_t depth;

	rules[0].fp_slot = -2;
	assert_int_equal(walk(rules, ARRAY_SIZE(rules), stack, 0xbad, &depth), WALK_ROOT);
	assert_int_equal(depth, 3);
}

TEST(a_loop_of_frame_pointers_ends_at_once)
{
	struct unwind_rule rule = { .kind = RULE_FRAME_POINTER };
	uint64_t stack[STACK_WORDS] = { STACK, CODE + 4 };
	size_t depth;

	assert_int_equal(walk(&rule, 1, stack, STACK, &depth), WALK_BAD_FRAME_POINTER);
	assert_int_equal(depth, 2);
}

TEST(only_code_that_switches_stacks_has_callers_just_below_it)
{
	struct unwind_rule rules[] = { frame_of(64),
				       { .kind = RULE_FRAME_POINTER },
				       { .kind = RULE_END } };
	uint64_t stack[STACK_WORDS] = { 0, CODE + 40, [7] = CODE + 20 };
	size_t depth;

	assert_int_equal(walk(rules, ARRAY_SIZE(rules), stack, STACK, &depth),
			 WALK_BAD_FRAME_POINTER);
	rules[1].flags = RULE_SWITCHES_STACK;
	assert_int_equal(walk(rules, ARRAY_SIZE(rules), stack, STACK, &depth), WALK_ROOT);
	assert_int_equal(depth, 3);
}

TEST(a_caller_cannot_rely_on_a_register_that_calls_destroy)
{
	struct unwind_rule rules[] = { frame_of(8),
				       { .kind = RULE_REGISTER, .base = 0, .ra_slot = -1 } };
	uint64_t stack[STACK_WORDS] = { CODE + 20 };
	size_t depth;

	assert_int_equal(walk(rules, ARRAY_SIZE(rules), stack, 0, &depth), WALK_UNSUPPORTED_RULE);
	assert_int_equal(depth, 2);
}

TEST(random_rules_and_stacks_end_within_the_limit)
{
	bool seen[WALK_END_COUNT] = { 0 };

	srandom(2);
	for (int round = 0; round < 20000; round++) {
		struct unwind_rule rules[8];
		uint64_t stack[STACK_WORDS];
		size_t depth;

		for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
			rules[i] = (struct unwind_rule){ .kind = random() % (RULE_END + 1),
							 .flags = random() % 4 ? 0 : random(),
							 .base = random() % GENERAL_REGISTERS,
							 .index = random() % GENERAL_REGISTERS,
							 .cfa_offset = 8 + 8 * (random() % 8),
							 .ra_slot = -(random() % 4),
							 .fp_slot = -(random() % 4) };
		for (size_t i = 0; i < STACK_WORDS; i++)
			stack[i] =
				random() % 2 ? CODE + random() % 140 : STACK + 8 * (random() % 300);

		enum walk_end end = walk(rules, ARRAY_SIZE(rules), stack, stack[0], &depth);

		assert_non_null(walk_end_name(end));
		assert_in_range(depth, 1, 1000);
		seen[end] = true;
	}
	assert_true(seen[WALK_BAD_STACK_POINTER] && seen[WALK_STACK_COPY_ENDED] &&
		    seen[WALK_BAD_RETURN_ADDRESS] && seen[WALK_ROOT]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_table_finds_every_rule_and_stays_bounded),
		cmocka_unit_test(
			a_table_that_is_short_of_room_takes_a_part_of_each_chunk_and_then_the_rest),
		cmocka_unit_test(a_saved_frame_pointer_serves_an_outer_frame),
		cmocka_unit_test(a_loop_of_frame_pointers_ends_at_once),
		cmocka_unit_test(only_code_that_switches_stacks_has_callers_just_below_it),
		cmocka_unit_test(a_caller_cannot_rely_on_a_register_that_calls_destroy),
		cmocka_unit_test(random_rules_and_stacks_end_within_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
