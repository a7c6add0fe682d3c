/*
 * Frame pointers alone would skip the caller of every function that has no frame. They are needed
 * only to cross from a thread's system stack back to the goroutine's.
 */
#include "unwind/go_rules.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/search.h"
#include "elf/go_binary.h"
#include "elf/go_table.h"

#define FUNCTION_ALIGNMENT 16
#define MAX_TABLE_BYTES 65536
#define LEAST_TABLE_BYTES 64
/* The instruction that frees a frame, when the caller's frame pointer is back, starts in these. */
#define EPILOGUE_BYTES 4

static const struct {
	const char *name;
	enum go_role role;
} roles[] = {
	{ "runtime.goexit", GO_ROOT },
	{ "runtime.mstart", GO_ROOT },
	{ "runtime.rt0_go", GO_ROOT },
	{ ARCH_X86_64 ? "_rt0_amd64_linux" : "_rt0_arm64_linux", GO_ROOT },
	{ ARCH_X86_64 ? "_rt0_amd64" : "_rt0_arm64", GO_ROOT },
	/* These leave their goroutine for good: another thread may run it, or move its stack. */
	{ "runtime.mcall", GO_ROOT },
	{ "runtime.morestack", GO_ROOT },
	{ "runtime.systemstack", GO_CALLS_ON_SYSTEM_STACK },
	{ "runtime.asmcgocall", GO_CALLS_ON_SYSTEM_STACK },
	/* A signal handler fakes the calls of these, so their return address follows no call. */
	{ "runtime.asyncPreempt", GO_IRREGULAR },
	{ "runtime.sigpanic", GO_IRREGULAR },
	{ "runtime.debugCallV2", GO_IRREGULAR },
	/* On arm64 it lays out its frame as C does. */
	{ "crosscall2", ARCH_ARM64 ? GO_IRREGULAR : GO_ORDINARY },
};

static enum go_role role_of(const struct go_code *code)
{
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
		/* A wrapper between calling conventions has the name of what it wraps. */
		if (!strcmp(code->name, roles[i].name) &&
		    (code->sets_sp || roles[i].role != GO_CALLS_ON_SYSTEM_STACK))
			return roles[i].role;
	}
	return code->sets_sp ? GO_SETS_SP : GO_ORDINARY;
}

static uint64_t end_of(const struct go_entry *entry)
{
	return entry->start + entry->size;
}

/* Order and alignment bound the work that one chunk can ask for. */
static void add_entry(void *context, const struct go_code *code)
{
	go_index *index = context;

	if (code->text.offset % FUNCTION_ALIGNMENT ||
	    (index->size && code->text.offset < end_of(&index->items[index->size - 1])))
		return;
	vector_push(index, (struct go_entry){ code->text.offset, code->frame_sizes_offset,
					      code->text.size, role_of(code) });
}

void go_index_read(go_index *index, const struct elf_file *elf)
{
	go_binary_visit_code(elf, add_entry, index);
}

static struct unwind_rule frame_rule(uint32_t size, bool saved_fp)
{
	if (size % 8 || size / 8 >= (ARCH_X86_64 ? INT32_MAX / 8 : INT16_MAX))
		return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };

	int words = size / 8;
	struct unwind_rule rule = after_pushes(words);

	if (ARCH_ARM64 && words)
		rule = (struct unwind_rule){
			.kind = RULE_SP, .base = REG_SP, .cfa_offset = size, .ra_slot = -words
		};
	if (saved_fp && words)
		rule.fp_slot = rule.ra_slot - 1;
	return rule;
}

/* After a frame is made, the instructions that still have the caller's frame pointer start here. */
static uint64_t prologue_bytes(uint32_t frame_size)
{
	if (ARCH_ARM64)
		return 8;
	/* Since Go 1.21 it was pushed; before, it has yet to be stored. */
	return frame_size == 8 ? 1 : 6;
}

static void set_function(struct chunk *chunk, const struct go_entry *function,
			 struct go_values sizes)
{
	const struct unwind_rule switching = { .kind = RULE_FRAME_POINTER,
					       .flags = RULE_SWITCHES_STACK };
	bool sets_sp = function->role != GO_ORDINARY, has_frame = false;
	struct go_values before = sizes;

	for (; go_values_next(&sizes) && sizes.end <= function->size; before = sizes) {
		uint64_t start = function->start + sizes.start, end = function->start + sizes.end;

		chunk_set_range(chunk, start, end,
				sets_sp && sizes.value ? switching : frame_rule(sizes.value, true));
		if (sizes.value && !has_frame)
			chunk_set_range(chunk, start, MIN(start + prologue_bytes(sizes.value), end),
					frame_rule(sizes.value, false));
		if (sets_sp && !sizes.value && has_frame)
			chunk_set_range(chunk,
					start - MIN(EPILOGUE_BYTES, before.end - before.start),
					start, frame_rule(before.value, true));
		has_frame |= sizes.value != 0;
	}
	if (!sets_sp || has_frame)
		return;
	/* Before Go 1.21 those have no frame on x86-64, so the frame pointer skips their caller. */
	if (function->role == GO_CALLS_ON_SYSTEM_STACK)
		chunk_set_range(chunk, function->start, end_of(function), switching);
	else
		chunk_set_kind(chunk, function->start, end_of(function), RULE_UNSUPPORTED);
}

static size_t first_ending_after(const go_index *index, uint64_t offset)
{
	return partition_point(i, 0, index->size, end_of(&index->items[i]) <= offset);
}

static void set_functions(struct chunk *chunk, const go_index *index, int fd)
{
	auto_mem uint8_t *table = xmalloc(MAX_TABLE_BYTES);

	for (size_t i = first_ending_after(index, chunk->start);
	     i < index->size && index->items[i].start < chunk->end; i++) {
		const struct go_entry *function = &index->items[i];

		chunk_set_kind(chunk, function->start, end_of(function),
			       function->role == GO_ROOT ? RULE_END : RULE_UNSUPPORTED);
		if (function->role == GO_ROOT || function->role == GO_IRREGULAR)
			continue;

		size_t wanted = MIN(MAX(function->size, LEAST_TABLE_BYTES), MAX_TABLE_BYTES);
		ssize_t size = pread(fd, table, wanted, function->frame_sizes);

		set_function(
			chunk, function,
			go_values_from((struct go_bytes){ table, MAX(size, 0) }, INSTRUCTION_STEP));
	}
}

/* A thread starts with its creator's frame pointer, which leads to strangers' frames. */
static void set_thread_start(struct chunk *chunk, struct nearby_symbols *symbols)
{
	for (uint64_t offset = chunk->start; offset < chunk->end; offset += FUNCTION_ALIGNMENT) {
		struct symbol symbol;

		if (nearby_symbols_find(symbols, offset, &symbol) &&
		    (!strcmp(symbol.name, "runtime.mstart") ||
		     !strcmp(symbol.name, "runtime.mstart.abi0")))
			chunk_set_kind(chunk, offset, offset + FUNCTION_ALIGNMENT, RULE_END);
	}
}

void set_go_rules(struct chunk *chunk, struct nearby_symbols *symbols, const go_index *index)
{
	chunk_set_range(chunk, chunk->start, chunk->end,
			(struct unwind_rule){ .kind = RULE_FRAME_POINTER,
					      .flags = index->size ? 0 : RULE_SWITCHES_STACK });
	if (index->size)
		set_functions(chunk, index, object_file_fd(symbols->object));
	else
		set_thread_start(chunk, symbols);
}
