/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * From an instruction, or a bytecode, to positions in scripts. A query goes in short steps, so that
 * it can be given up, and each touches few pages.
 *
 * A function's own pointer to its code is no help: after on-stack replacement, or a
 * deoptimisation, a frame runs other code. So code is found by looking back from the instruction.
 */
#pragma once

#include "v8/objects.h"

#define V8_CODE_ALIGNMENT 32
#define V8_CODE_KIND_MASK 15
#define V8_MAX_CODE_BYTES (512 << 10)
#define V8_MAX_TABLE_BYTES (1 << 20)
#define V8_ENTRIES_PER_STEP 512
#define V8_INLINING_BYTES 16
/* The first bytecodes make the next one's operands twice or four times as wide, by turns. */
#define V8_PREFIXES 4

/* 1 + an offset in the script, or 0. */
SHARED_INLINE __u32 v8_place_of(__u64 position)
{
	return position & 1 ? 0 : position >> 1 & ((1 << 30) - 1);
}

/* 1 + the index of the call that was inlined, or 0. */
SHARED_INLINE __u32 v8_inlining_of(__u64 position)
{
	return position >> 31 & 0xffff;
}

/* Takes a number of up to eight base-128 digits from the table. It has no loop, for the verifier.
 */
SHARED_INLINE __u64 v8_take_number(v8_memory *memory, struct v8_query *query)
{
	const __u64 ones = 0x0101010101010101;
	__u64 low = 0, high = 0, shift = query->next % 8 * 8;

	if (!v8_stream_read(memory, query->next & ~7ULL, &low))
		query->end = 0;
	v8_stream_read(memory, (query->next & ~7ULL) + 8, &high);

	__u64 word = low >> shift | high << 1 << (63 - shift);
	__u64 stops = ~word & ones << 7, mask = stops ^ (stops - 1);

	query->next += (mask & ones) * ones >> 56;
	word &= mask;
	word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
	word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
	return (word & 0x0fffffff) | word >> 32 << 28;
}

/* Goes on to read a byte array in `phase`. Without one, the position stays unknown. */
V8_FUNCTION int v8_open_table(v8_memory *memory, __u64 table, __u32 phase)
{
	if (!v8_is_usable(memory))
		return false;

	const struct v8_types *types = &v8_layout(memory)->types;
	struct v8_query *query = v8_query(memory);
	int type = v8_load(memory, table);
	__u64 length = v8_integer(v8_field(memory, V8_ARRAY_LENGTH));
	bool is_table = (type == types->bytes || (type && type == types->trusted_bytes)) &&
			length <= V8_MAX_TABLE_BYTES;

	query->next = table - 1 + V8_ARRAY_ITEMS;
	query->end = query->next + length;
	query->offset = -1;
	query->count = 0;
	query->phase = is_table ? phase : V8_PLACED;
	return is_table;
}

/* Each entry moves an offset in the code, and the position that holds from there on. */
static long v8_read_position(__u32 step __attribute__((unused)), v8_memory **context)
{
	v8_memory *memory = *context;
	struct v8_query *query = v8_query(memory);

	if (query->next < query->end) {
		query->offset += v8_take_number(memory, query) >>
				 (v8_layout(memory)->position_flag_bits & 3);

		__u64 change = v8_take_number(memory, query);

		if (query->next > query->end) {
			query->position = 0;
		} else if (query->offset <= query->wanted) {
			query->position += change >> 1 ^ -(change & 1);
			return false;
		}
	}
	query->phase = V8_PLACED;
	return true;
}

/* Baseline code has the length of each bytecode's instructions, after that of its prologue. */
static long v8_count_bytecode(__u32 step __attribute__((unused)), v8_memory **context)
{
	v8_memory *memory = *context;
	struct v8_query *query = v8_query(memory);

	query->offset += v8_take_number(memory, query);
	if (query->next > query->end)
		query->phase = V8_PLACED;
	else if (query->offset >= query->wanted)
		query->phase = V8_PASSING_BYTECODES;
	else
		query->count++;
	return query->phase != V8_COUNTING_BYTECODES;
}

/* The sizes of bytecodes without a prefix are in v8_object(). */
static long v8_pass_bytecode(__u32 step __attribute__((unused)), v8_memory **context)
{
	v8_memory *memory = *context;
	struct v8_query *query = v8_query(memory);
	__u64 word = 0, kinds = v8_layout(memory)->bytecode_count;

	if (query->count <= 1)
		return true;
	if (!v8_stream_read(memory, query->next & ~7ULL, &word))
		query->end = 0;

	__u64 bytecode = word >> query->next % 8 * 8 & 0xff;
	__u8 size = ((const __u8 *)v8_object(memory))[bytecode];

	if (bytecode < V8_PREFIXES)
		size = v8_word(memory, query->bytecode_sizes + (1 + bytecode % 2) * kinds +
					       (__u8)v8_word(memory, query->next + 1));
	query->next += size + (bytecode < V8_PREFIXES);
	query->count--;
	if (bytecode >= kinds || !size || query->next >= query->end)
		query->phase = V8_PLACED;
	return query->phase == V8_PLACED;
}

SHARED_INLINE void v8_pass_bytecodes(v8_memory *memory)
{
	const struct v8_layout *layout = v8_layout(memory);
	struct v8_query *query = v8_query(memory);

	if (v8_read(memory, v8_object(memory), 256, query->bytecode_sizes))
		v8_repeat(V8_ENTRIES_PER_STEP, v8_pass_bytecode, memory);
	else
		query->phase = V8_PLACED;
	if (query->phase == V8_PLACED || query->count > 1)
		return;
	query->wanted =
		query->next - (query->bytecode - 1 + layout->bytecode_bytes) - !query->count;
	v8_open_table(memory, v8_word(memory, query->bytecode - 1 + layout->bytecode_positions),
		      V8_READING_POSITIONS);
}

SHARED_INLINE void v8_count_bytecodes(v8_memory *memory)
{
	struct v8_query *query = v8_query(memory);

	v8_repeat(V8_ENTRIES_PER_STEP, v8_count_bytecode, memory);
	if (query->phase != V8_PASSING_BYTECODES)
		return;
	query->next = query->bytecode - 1 + v8_layout(memory)->bytecode_bytes;
	query->end =
		query->next + v8_integer(v8_word(memory, query->bytecode - 1 + V8_ARRAY_LENGTH));
}

/* 0 if the array has no such item. A weak reference is made a strong one. */
V8_FUNCTION __u64 v8_item(v8_memory *memory, __u64 array, __u64 index)
{
	if (!v8_is_usable(memory) || !v8_is_object(array) ||
	    !v8_read(memory, v8_object(memory), V8_ARRAY_ITEMS, array - 1) ||
	    index >= v8_integer(v8_field(memory, V8_ARRAY_LENGTH)))
		return 0;
	return v8_word(memory, array - 1 + V8_ARRAY_ITEMS + 8 * index) & ~2ULL;
}

/*
 * Whether the query's bytecode is its function's. Only the interpreter and baseline code fill that
 * slot of a frame: in any other it may still have the bytecode of an earlier call.
 */
V8_FUNCTION int v8_has_own_bytecode(v8_memory *memory)
{
	if (!v8_is_usable(memory))
		return false;

	const struct v8_layout *layout = v8_layout(memory);
	const struct v8_query *query = v8_query(memory);

	if (!query->function || !query->bytecode)
		return false;

	__u64 data = v8_word(memory, query->function - 1 + V8_SHARED_DATA);

	if (data == query->bytecode)
		return true;
	if (v8_load(memory, data) == layout->types.code)
		data = v8_field(memory, layout->code_deopt);
	return v8_unwrap(memory, data, layout->types.bytecode, layout->types.interpreter_data) ==
	       query->bytecode;
}

/* The object before the instructions at `start` has just been loaded. */
SHARED_INLINE void v8_open_code(v8_memory *memory, __u64 start)
{
	const struct v8_layout *layout = v8_layout(memory);
	const struct v8_types *types = &layout->types;
	struct v8_query *query = v8_query(memory);

	query->phase = V8_PLACED;
	query->wanted = query->pc - start;
	if (layout->code_start && (v8_load(memory, v8_field(memory, V8_WRAPPED)) != types->code ||
				   v8_field(memory, layout->code_start) != start))
		return;
	if (query->wanted >= v8_field32(memory, layout->code_size))
		return;

	__u32 kind = v8_field32(memory, layout->code_flags) & V8_CODE_KIND_MASK;
	__u64 deopt = v8_field(memory, layout->code_deopt);

	query->end = v8_field(memory, layout->code_positions);
	if (kind < layout->baseline_kind) {
		query->tier = kind == layout->regexp_kind ? V8_REGEXP : V8_STUB;
	} else if (kind > layout->baseline_kind) {
		deopt = v8_unwrap(memory,
				  v8_item(memory, query->deopt = deopt, layout->deopt_function),
				  types->shared, types->shared_wrapper);
		if (!deopt)
			return;
		query->function = deopt;
		query->tier = V8_COMPILED;
		v8_open_table(memory, query->end, V8_READING_POSITIONS);
	} else if (v8_has_own_bytecode(memory) &&
		   v8_unwrap(memory, deopt, types->bytecode, types->interpreter_data) ==
			   query->bytecode) {
		query->tier = V8_COMPILED;
		if (layout->bytecode_count)
			v8_open_table(memory, query->end, V8_COUNTING_BYTECODES);
	}
}

/* `count` is how many more words may turn out to be no map. */
static long v8_try_code_start(__u32 step __attribute__((unused)), v8_memory **context)
{
	v8_memory *memory = *context;
	const struct v8_layout *layout = v8_layout(memory);
	struct v8_query *query = v8_query(memory);
	__u64 object = query->next - layout->code_header, map = 0;

	/* A reader copies from the word that is asked for to the end of its page. */
	if (!step || object % V8_SMALLEST_PAGE >= V8_SMALLEST_PAGE - V8_CODE_ALIGNMENT)
		v8_stream_read(memory, object - object % V8_SMALLEST_PAGE, &map);
	if (!query->count || query->pc - query->next > V8_MAX_CODE_BYTES ||
	    !v8_stream_read(memory, object, &map)) {
		query->phase = V8_PLACED;
		return true;
	}
	if (v8_is_object(map) && map >> 32) {
		query->count--;
		query->offset = v8_load(memory, object + 1) == layout->types.instructions;
		if (query->offset)
			return true;
	}
	query->next -= V8_CODE_ALIGNMENT;
	return false;
}

/* For machine code. The query has the frame's function and bytecode, or 0. */
SHARED_INLINE void v8_ask_about_instruction(struct v8_query *query, __u64 pc)
{
	query->phase = V8_FINDING_CODE;
	query->tier = V8_TIER_UNKNOWN;
	query->pc = pc;
	query->next = pc - pc % V8_CODE_ALIGNMENT;
	query->count = 256;
	query->offset = query->position = query->deopt = 0;
}

/* `offset` counts from the bytecode's tagged address, as the interpreter does. */
SHARED_INLINE void v8_ask_about_bytecode(v8_memory *memory, __u64 offset)
{
	const struct v8_layout *layout = v8_layout(memory);
	struct v8_query *query = v8_query(memory);

	query->phase = V8_PLACED;
	query->tier = V8_TIER_UNKNOWN;
	query->position = query->deopt = 0;
	query->wanted = offset + 1 - layout->bytecode_bytes;
	if (query->wanted < -1 || !v8_has_own_bytecode(memory) ||
	    v8_load(memory, query->bytecode) != layout->types.bytecode ||
	    query->wanted >= v8_integer(v8_field(memory, V8_ARRAY_LENGTH)))
		return;
	query->tier = V8_INTERPRETED;
	v8_open_table(memory, v8_field(memory, layout->bytecode_positions), V8_READING_POSITIONS);
}

/* One step towards V8_PLACED. */
V8_FUNCTION int v8_advance(v8_memory *memory)
{
	if (!v8_is_usable(memory))
		return 0;

	struct v8_query *query = v8_query(memory);

	if (query->phase == V8_FINDING_CODE) {
		v8_repeat(V8_ENTRIES_PER_STEP, v8_try_code_start, memory);
		if (query->offset)
			v8_open_code(memory, query->next);
	} else if (query->phase == V8_COUNTING_BYTECODES) {
		v8_count_bytecodes(memory);
	} else if (query->phase == V8_PASSING_BYTECODES) {
		v8_pass_bytecodes(memory);
	} else {
		v8_repeat(V8_ENTRIES_PER_STEP, v8_read_position, memory);
	}
	return 0;
}

/*
 * For a position in an inlined call: returns the function that was called, or 0, and moves the
 * position to the call.
 */
SHARED_INLINE __u64 v8_leave_inlined_call(v8_memory *memory)
{
	const struct v8_layout *layout = v8_layout(memory);
	struct v8_query *query = v8_query(memory);
	__u64 offset = V8_INLINING_BYTES * (v8_inlining_of(query->position) - 1ULL);

	v8_open_table(memory, v8_item(memory, query->deopt, layout->deopt_inlining), V8_IDLE);

	bool is_listed = query->phase == V8_IDLE && query->next + offset < query->end;

	query->phase = V8_PLACED;
	if (!is_listed ||
	    !v8_read(memory, v8_object(memory), V8_INLINING_BYTES, query->next + offset))
		return 0;
	query->position = v8_field(memory, 0);

	__s32 index = v8_field32(memory, 8);

	return index == -1 ? query->function
			   : v8_item(memory, v8_item(memory, query->deopt, layout->deopt_literals),
				     index);
}
