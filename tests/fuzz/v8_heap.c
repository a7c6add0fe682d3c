/* V8's decoders, which BPF runs too, on a heap that anyone may have written. */
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "runtime/v8/names.h"
#include "runtime/v8/source.h"
#include "targets.h"
#include "v8/code.h"
#include "v8/function.h"

#define HEAP_START (1ULL << 40)
#define MAX_STEPS 512
/* That of the innermost call, in every seed. */
#define SEED_LINE 3

struct heap {
	const uint8_t *bytes;
	size_t size;
};

/* The heap starts with a frame. */
struct frame {
	uint64_t pc, closure, bytecode, offset, bytecode_sizes, has_old_scopes;
};

static const struct v8_layout seed_layout = {
	.types = { 200, 201, 202, 203, 204, 205, 206, 207, 208, 209, 210, 211, 212 },
	.function_shared = 32,
	.shared_name = 24,
	.shared_script = 40,
	.scope_locals = 48,
	.scope_start = 32,
	.bytecode_positions = 24,
	.bytecode_bytes = 64,
	.bytecode_count = 8,
	.code_header = 32,
	.code_start = 40,
	.code_deopt = 8,
	.code_positions = 16,
	.code_flags = 52,
	.code_size = 56,
	.deopt_literals = 0,
	.deopt_function = 1,
	.deopt_inlining = 2,
	.baseline_kind = 10,
	.regexp_kind = 3,
	.position_flag_bits = 1,
};

static bool read_heap(const void *source, void *to, size_t size, uint64_t address)
{
	const struct heap *heap = source;
	uint64_t offset = address - HEAP_START;

	if (offset > heap->size || size > heap->size - offset)
		return false;
	memcpy(to, heap->bytes + offset, size);
	return true;
}

/* Goes the way of a function from the heap to its name. Returns the place's line, or 0. */
static uint32_t name_call(v8_memory *memory, uint64_t shared, uint32_t place)
{
	auto_mem struct v8_function_record *record =
		xcalloc(1, sizeof(*record) + (size_t)V8_PIECES * V8_PIECE_BYTES);
	char *to = (char *)(record + 1);
	struct v8_lines lines;

	if (!v8_describe_function(memory, shared, record))
		return 0;
	record->head.count = memory->text.count;
	for (size_t i = 0; i < memory->text.count; to += record->pieces[i++].bytes) {
		const struct v8_piece *piece = &memory->text.pieces[i];

		record->pieces[i].bytes =
			MIN((uint64_t)piece->length * piece->width, V8_PIECE_BYTES);
		record->pieces[i].width = piece->width;
		record->pieces[i].is_cut = piece->length > V8_PIECE_BYTES;
		v8_read(memory, to, record->pieces[i].bytes, piece->address);
	}
	record->script.counter = HEAP_START + sizeof(struct frame);
	v8_read_lines(memory, &record->script, &lines);

	uint32_t line = v8_line_at(&lines, place);
	auto_mem char *file = v8_file_name(record), *name = v8_function_name(record, file, line);
	auto_mem char *valid_file = text_valid_utf8(file), *valid_name = text_valid_utf8(name);

	assert(*name && !strcmp(name, valid_name) && !strcmp(file, valid_file));
	vector_deinit(&lines.starts);
	return !strcmp(name, "a.\u5927") && !strcmp(file, "/a b.js") ? line : 0;
}

bool fuzz_v8_heap(const uint8_t *data, size_t size)
{
	const struct heap heap = { data, size };
	struct v8_layout layout = seed_layout;
	v8_memory memory = { .read = read_heap, .source = &heap, .layout = &layout };
	struct v8_query *query = &memory.query;
	struct frame frame;

	if (!read_heap(&heap, &frame, sizeof(frame), HEAP_START))
		return false;
	if (frame.has_old_scopes)
		layout.scope_start = 0;
	query->function = v8_shared_of(&memory, frame.closure);
	query->bytecode = frame.bytecode;
	query->bytecode_sizes = frame.bytecode_sizes;
	if (frame.pc)
		v8_ask_about_instruction(query, frame.pc);
	else
		v8_ask_about_bytecode(&memory, (uint32_t)frame.offset);
	for (int step = 0; query->phase != V8_PLACED; step++) {
		if (step == MAX_STEPS)
			return false;
		v8_advance(&memory);
	}

	uint32_t innermost_line = 0;

	for (int depth = 0; depth < V8_MAX_INLINED; depth++) {
		uint32_t place = v8_place_of(query->position);
		bool is_inlined = v8_inlining_of(query->position);
		uint32_t line = name_call(
			&memory, is_inlined ? v8_leave_inlined_call(&memory) : query->function,
			place);

		innermost_line = depth ? innermost_line : line;
		if (!is_inlined)
			return line && innermost_line == SEED_LINE;
	}
	return false;
}
