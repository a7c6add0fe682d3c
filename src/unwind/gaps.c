/*
 * In code that keeps no frame pointer, following one skips callers and so invents a call that never
 * was. It is therefore followed only where the code can be seen to set one up. What linkers and C
 * libraries generate without CFI is recognised by its section or its instructions, and derive.c
 * follows the rest. A gap is examined up to a chunk beyond each end of ours.
 */
#include "unwind/gaps.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "unwind/derive.h"

/* A large stretch with this many prologues is a runtime's or a compiler's, which keeps frames. */
#define LARGE_GAP_BYTES 16384
#define BYTES_PER_PROLOGUE 4096

#define ARM64_PLT_HEADER_BYTES 32
#define LARGEST_STUB_BYTES 32
#define FUNCTION_ALIGNMENT 16

#define ENDBR64 "\xf3\x0f\x1e\xfa"

static uint64_t skip_endbr(const struct text *text, uint64_t offset)
{
	return offset + (text_has(text, offset, ENDBR64) ? 4 : 0);
}

/* The size of the code at the offset that makes a frame, or 0. */
static int prologue_at(const struct text *text, uint64_t offset)
{
	if (ARCH_ARM64) /* add x29, sp, #n */
		return (text_word(text, offset) & 0xffc003ff) == 0x910003fd ? 4 : 0;
	if (text->bytes.items[offset - text->start] != PUSH_RBP[0])
		return 0;
	/* Compilers move a few instructions in between the two. */
	for (int skipped = 1; skipped <= 12; skipped++) {
		if (text_sets_frame_pointer(text, offset + skipped))
			return skipped + SET_FRAME_POINTER_BYTES;
	}
	return 0;
}

/* Whether the instruction at the offset gives the caller its frame pointer back. */
static bool leaves_frame_at(const struct text *text, uint64_t offset)
{
	if (ARCH_ARM64) /* ldp x29, x30 */
		return (text_word(text, offset) & 0xfe407fff) == 0xa8407bfd;
	return text_has(text, offset, "\x5d\xc3") || text_has(text, offset, "\xc9\xc3");
}

static bool same_symbol(struct nearby_symbols *symbols, uint64_t first, uint64_t second)
{
	struct symbol a, b;

	return nearby_symbols_find(symbols, first, &a) &&
	       nearby_symbols_find(symbols, second, &b) && a.start == b.start;
}

/* From each prologue to its function's epilogue, or on to the end of its symbol. */
static void set_framed_functions(struct chunk *chunk, struct nearby_symbols *symbols,
				 const struct text *text, uint64_t start, uint64_t end)
{
	for (uint64_t offset = start; offset < end; offset += INSTRUCTION_STEP) {
		int size = prologue_at(text, offset);
		uint64_t prologue = offset;

		if (!size)
			continue;
		offset += size;
		while (offset < end && !leaves_frame_at(text, offset))
			offset += INSTRUCTION_STEP;
		chunk_set_kind(chunk, prologue + size, MIN(offset + INSTRUCTION_STEP, end),
			       RULE_FRAME_POINTER);

		/* Past the epilogue and its return. */
		uint64_t rest = offset + 2 * INSTRUCTION_STEP;

		for (; offset + INSTRUCTION_STEP < end &&
		       same_symbol(symbols, prologue, offset + INSTRUCTION_STEP);)
			offset += INSTRUCTION_STEP;
		chunk_set_kind(chunk, rest, MIN(offset + INSTRUCTION_STEP, end),
			       RULE_FRAME_POINTER);
	}
}

static bool arm64_calls_or_uses_stack(uint32_t word)
{
	bool to_sp = (word & 31) == REG_SP, from_sp = (word >> 5 & 31) == REG_SP;

	if ((word & 0xfc000000) == 0x94000000 || (word & 0xfeff0000) == 0xd63f0000) /* bl, blr */
		return true;
	if ((word & 0x0a000000) == 0x08000000) /* loads and stores */
		return from_sp;
	/* add and sub without flags, by an immediate or an extended register; and */
	return to_sp && ((word & 0x3f800000) == 0x11000000 || (word & 0x3fe00000) == 0x0b200000 ||
			 (word & 0x7f800000) == 0x12000000);
}

/* Such a function keeps its return address in the link register. The vdso's have no CFI. */
static void set_arm64_leaves(struct chunk *chunk, struct nearby_symbols *symbols,
			     const struct text *text, uint64_t start, uint64_t end)
{
	const uint32_t ret = 0xd65f03c0;
	struct symbol symbol;

	/* Most gaps are padding, for which no symbols should be read. */
	if (!memmem(text->bytes.items + (start - text->start), end - start, &ret, sizeof(ret)))
		return;
	for (uint64_t offset = start; offset < end;) {
		uint64_t first = offset;
		bool returns = false, is_leaf = true;

		if (!nearby_symbols_find(symbols, offset, &symbol) || symbol.start != offset) {
			offset += INSTRUCTION_STEP;
			continue;
		}
		do {
			returns |= text_word(text, offset) == ret;
			is_leaf &= !arm64_calls_or_uses_stack(text_word(text, offset));
			offset += INSTRUCTION_STEP;
		} while (offset < end && same_symbol(symbols, first, offset));
		if (returns && is_leaf && !same_symbol(symbols, first, offset))
			chunk_set_range(chunk, first, offset, after_pushes(0));
	}
}

static bool keeps_frames(const struct text *text, uint64_t start, uint64_t end)
{
	uint64_t lacking = howmany(end - start, BYTES_PER_PROLOGUE);

	if (end - start < LARGE_GAP_BYTES)
		return false;
	for (uint64_t offset = start; offset < end && lacking; offset += INSTRUCTION_STEP)
		lacking -= prologue_at(text, offset) > 0;
	return !lacking;
}

static bool is_padding(const struct text *text, uint64_t start, uint64_t end)
{
	while (start < end) {
		struct x86_instruction instruction = text_decode(text, start);

		if (instruction.effect != X86_NOP && instruction.effect != X86_TRAP)
			return false;
		start += instruction.size;
	}
	return true;
}

static void set_frames(struct chunk *chunk, struct nearby_symbols *symbols,
		       const struct layout *layout, const struct text *text, uint64_t start,
		       uint64_t end)
{
	enum code_style framed =
		layout->is_large_without_cfi ? CODE_WITH_FRAMES_IN_BULK : CODE_WITH_FRAMES;
	bool has_frames = keeps_frames(text, start, end);

	if (has_frames)
		chunk_set_kind(chunk, start, end, RULE_FRAME_POINTER);
	else
		set_framed_functions(chunk, symbols, text, start, end);
	if (ARCH_X86_64 && !is_padding(text, start, end))
		derive_rules(chunk, text, start, end, has_frames ? framed : CODE_OF_ANY_KIND);
}

/* musl, Go and arm64's vdso return from signal handlers through code without CFI. */
static void set_signal_returns(struct chunk *chunk, const struct text *text, uint64_t start,
			       uint64_t end)
{
	static const char x86[] =
		"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";		      /* mov $15, %rax; syscall */
	static const char arm[] = "\x68\x11\x80\xd2\x01\x00\x00\xd4"; /* mov x8, #139; svc #0 */
	size_t size = (ARCH_X86_64 ? sizeof(x86) : sizeof(arm)) - 1;

	for (uint64_t offset = start; offset < end; offset += size) {
		offset = text_search(text, offset, end, ARCH_X86_64 ? x86 : arm, size);
		if (offset == end)
			return;
		chunk_set_trampoline(chunk, offset - 1, offset + size);
	}
}

/* glibc ends the FDEs of clone() and clone3() before their system call, which returns twice. */
static void set_clone(struct chunk *chunk, const struct text *text, uint64_t start)
{
	struct unwind_rule rule = after_pushes(0);

	/* syscall; test %rax, %rax; jl error; je child; ret */
	if (!text_has(text, start, "\x0f\x05\x48\x85\xc0\x7c") ||
	    !text_has(text, start + 7, "\x74\x01\xc3"))
		return;
	rule.kind = RULE_CLONE;
	chunk_set_range(chunk, start, start + 10, rule);
}

/* musl's clone(): syscall; test %eax, %eax; jnz parent; xor %ebp, %ebp; pop %rdi; call *%r9 */
static void set_musl_thread_start(struct chunk *chunk, const struct text *text, uint64_t start,
				  uint64_t end)
{
	static const char child[] = "\x31\xed\x5f\x41\xff\xd1";
	uint64_t found = text_find(text, start, end, child);
	struct unwind_rule rule = after_pushes(0);

	if (found == end)
		return;
	chunk_set_kind(chunk, found, found + sizeof(child) - 1, RULE_END);
	rule.kind = RULE_CLONE;
	if (text_has(text, found - 6, "\x0f\x05\x85\xc0\x75"))
		chunk_set_range(chunk, found - 4, found, rule);
}

/* The first function of a coroutine or a fiber is given a return address that no call pushed. */
static void set_coroutine_start(struct chunk *chunk, const struct text *text, uint64_t start,
				uint64_t end)
{
	static const char boost[] = "\x55\xff\xe3"; /* push %rbp; jmp *%rbx; then xor %rdi, %rdi */

	/* From makecontext() it seems to lie in the padding before: mov %rbx, %rsp; mov (%rsp),
	 * %rdi */
	if (text_has(text, skip_endbr(text, end), "\x48\x89\xdc\x48\x8b\x3c\x24"))
		chunk_set_kind(chunk, end - 1, end, RULE_END);
	for (uint64_t at = start; (at = text_find(text, at, end, boost)) < end; at++) {
		if (text_has(text, skip_endbr(text, at + 3), "\x48\x31\xff"))
			chunk_set_kind(chunk, at, at + 3, RULE_END);
	}
}

/* The data before and after the code would only be mistaken for it. */
static void trim_to_text(const struct layout *layout, uint64_t *start, uint64_t *end)
{
	uint64_t first = UINT64_MAX, last = 0;

	vector_for_each(text, &layout->text) {
		if (text->offset < *end && *start < text->offset + text->size) {
			first = MIN(first, text->offset);
			last = MAX(last, text->offset + text->size);
		}
	}
	if (first < last) {
		*start = MAX(*start, first);
		*end = MIN(*end, last);
	} else if (layout->text.size) {
		*end = *start;
	}
}

static void set_gap(struct chunk *chunk, struct nearby_symbols *symbols,
		    const struct layout *layout, struct text *text, uint64_t start, uint64_t end)
{
	/* Only a C library has code in gaps this small, so the text of others is not even read. */
	if (end <= chunk->start || start >= chunk->end || start == end ||
	    (layout->lacks_libc && end - start < FUNCTION_ALIGNMENT))
		return;
	start = MAX(start, chunk->start - MIN(chunk->start, CHUNK_BYTES));
	end = MIN(end, chunk->end + CHUNK_BYTES);
	trim_to_text(layout, &start, &end);
	start = roundup(start, INSTRUCTION_STEP);
	if (start >= end)
		return;
	text_read(text, start, end);
	end = MIN(end, text->end);
	if (start >= end)
		return;
	if (!layout->is_go)
		set_frames(chunk, symbols, layout, text, start, end);
	set_signal_returns(chunk, text, start, end);
	if (ARCH_X86_64) {
		set_clone(chunk, text, start);
		set_musl_thread_start(chunk, text, start, end);
		set_coroutine_start(chunk, text, start, end);
	} else {
		set_arm64_leaves(chunk, symbols, text, start, end);
	}
}

static void set_extent(struct chunk *chunk, struct extent extent, struct unwind_rule rule)
{
	chunk_set_range(chunk, extent.offset, extent.offset + extent.size, rule);
}

/* Its stubs push a number and jump to its header, which pushes once more. */
static void set_lazy_plt(struct chunk *chunk, struct text *text, struct extent plt)
{
	uint64_t end = MIN(plt.offset + plt.size, chunk->end);

	if (ARCH_ARM64) {
		chunk_set_range(chunk, plt.offset + ARM64_PLT_HEADER_BYTES, end, after_pushes(0));
		return;
	}
	if (MAX(plt.offset, chunk->start) >= end)
		return;
	text_read(text, MAX(plt.offset, chunk->start), end);

	uint64_t offset = plt.offset + (MAX(plt.offset, chunk->start) - plt.offset) /
					       LARGEST_STUB_BYTES * LARGEST_STUB_BYTES;
	/* mold's header pushes the number itself, from a register. */
	int pushes = text_has(text, plt.offset, "\xff\x35") && offset == plt.offset;

	for (uint64_t run = offset; offset < end;) {
		struct x86_instruction instruction = text_decode(text, offset);
		int next = instruction.effect >= X86_JUMP
				   ? 0
				   : pushes + (instruction.effect == X86_PUSH);

		offset += instruction.size;
		/* A retpoline has called this: mov %r11, (%rsp); ret */
		if (text_has(text, offset, "\x4c\x89\x1c\x24\xc3"))
			next = 1;
		if (next != pushes || offset >= end) {
			chunk_set_range(chunk, run, MIN(offset, end), after_pushes(pushes));
			run = offset;
		}
		pushes = next;
	}
}

/*
 * _init and _fini are often the first code touched on their page, so a short program takes many
 * page faults there. On x86-64 they only align the stack.
 */
static void set_init_or_fini(struct chunk *chunk, struct text *text, struct extent section)
{
	uint64_t body = section.offset, end = section.offset + section.size;

	if (!section.size || body >= chunk->end || end <= chunk->start)
		return;
	text_read(text, MAX(body, chunk->start), MIN(end, chunk->end));
	chunk_set_range(chunk, body, body + 1, after_pushes(0));
	body = skip_endbr(text, body);
	if (ARCH_X86_64 && text_has(text, body, "\x48\x83\xec\x08") &&
	    text_has(text, end - 5, "\x48\x83\xc4\x08\xc3")) {
		set_extent(chunk, section, after_pushes(0));
		chunk_set_range(chunk, body + 4, end - 1, after_pushes(1));
	}
}

void set_gap_rules(struct chunk *chunk, struct nearby_symbols *symbols, const struct layout *layout,
		   const struct fde_list *list)
{
	auto_text struct text text = { .fd = object_file_fd(symbols->object) };
	uint64_t start = 0;

	if (!layout->lacks_libc)
		text_read(&text, chunk->start, chunk->end);
	vector_for_each(fde, &list->fdes) {
		set_gap(chunk, symbols, layout, &text, start, fde->start);
		start = fde->end;
	}
	set_gap(chunk, symbols, layout, &text, start, UINT64_MAX);

	set_lazy_plt(chunk, &text, layout->lazy_plt);
	for (size_t i = 0; i < ARRAY_SIZE(layout->plain_plts); i++)
		set_extent(chunk, layout->plain_plts[i], after_pushes(0));
	set_init_or_fini(chunk, &text, layout->init);
	set_init_or_fini(chunk, &text, layout->fini);
}

void correct_rough_fdes(struct chunk *chunk, const struct layout *layout,
			const struct fde_list *list)
{
	auto_text struct text text = { .fd = layout->elf->fd };

	vector_for_each(fde, &list->fdes) {
		if (!fde->is_rough || fde->end <= chunk->start || fde->start >= chunk->end ||
		    fde->end - fde->start > CHUNK_BYTES)
			continue;
		text_read(&text, MIN(fde->start, chunk->start), MAX(fde->end, chunk->end));
		derive_rules(chunk, &text, fde->start, fde->end, CODE_OF_ONE_FUNCTION);
		if (fde->start == layout->entry)
			chunk_set_kind(chunk, fde->start, fde->end, RULE_END);
	}
}
