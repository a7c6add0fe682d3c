#include "source/exits.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "annotate/disassembler.h"
#include "base/alloc.h"
#include "base/text.h"
#include "unwind/cfi.h"

#define MOST_FUNCTION_BYTES (1 << 20)
#define MOST_PARTS 64
#define GO_PROLOGUE_BYTES 48

/* They neither call the program back nor are points of cancellation. */
#define SAFE_CALLEES                                                                    \
	"@(mem*|str*|free|malloc|calloc|realloc|munmap|pthread_@(mutex|rwlock|spin)_*|" \
	"pthread_cond_@(signal|broadcast)|sem_post|_Zd[al]Pv*)@plt"

struct exit_search {
	const struct function_file *file;
	struct disassembler *disassembler;
	struct cfi *cfi;
	uint64_t entry;
	offset_list parts; /* the starts of the functions to read */
	struct function_exits *exits;
};

struct extent {
	uint64_t start, end;
};

uint64_t function_entry(const struct function_file *file, const struct function *function)
{
	const struct elf_file *elf = file->object->elf;
	uint8_t code[GO_PROLOGUE_BYTES];
	bool reads_guard = false;

	if (!function->is_go || !elf_file_read(elf, function->start, code, sizeof(code)))
		return function->start;

	auto_free(disassembler) struct disassembler *disassembler = disassembler_new(elf->machine);

	for (size_t at = 0; disassembler && at < sizeof(code);) {
		struct decoded decoded =
			disassembler_decode(disassembler, code + at, sizeof(code) - at, at);

		at += decoded.size;
		if (reads_guard && decoded.has_target)
			return function->start + at;
		/* Only a large frame has a branch before that, for a pointer that wraps around. */
		if (starts_with(decoded.text, "ret") || starts_with(decoded.text, "push") ||
		    (decoded.has_target && !starts_with(decoded.text, "jb ") &&
		     !starts_with(decoded.text, "b.lo")))
			break;
		reads_guard |= strstr(decoded.text, " 0x10(%r14), %rsp") ||
			       strstr(decoded.text, " 0x10(%r14), %r12") ||
			       strstr(decoded.text, "x16, [x28, #0x10]");
	}
	return function->start;
}

void function_exits_deinit(struct function_exits *exits)
{
	vector_deinit(&exits->returns);
	vector_deinit(&exits->safe_jumps);
}

static const struct listed_symbol *symbol_at(const struct function_file *file, uint64_t offset)
{
	const struct listed_symbol *found = NULL;

	/* The last is a PLT stub if there is one. */
	vector_for_each(symbol, &file->list.symbols) {
		if (symbol->kind <= SYMBOL_MEASURED && symbol->start <= offset &&
		    offset < symbol->end)
			found = symbol;
	}
	return found;
}

static bool is_in_function(struct cfi *cfi, uint64_t offset, uint64_t start)
{
	uint64_t found;

	return cfi_function_start(cfi, offset, &found) && found == start;
}

/* Empty if it is unknown. Where symbols are stripped, unwind data still tells. */
static struct extent extent_at(const struct exit_search *search, uint64_t offset)
{
	const struct listed_symbol *symbol = symbol_at(search->file, offset);
	struct extent extent = { 0 };

	if (symbol)
		return (struct extent){ symbol->start, symbol->end };
	if (!cfi_function_start(search->cfi, offset, &extent.start))
		return extent;
	extent.end = offset;
	for (uint64_t step = MOST_FUNCTION_BYTES; step; step /= 2)
		extent.end +=
			is_in_function(search->cfi, extent.end + step, extent.start) ? step : 0;
	extent.end++;
	return extent;
}

static bool is_stub(const struct function_file *file, const struct listed_symbol *symbol)
{
	return symbol && symbol >= file->list.symbols.items + file->first_stub;
}

/* A library calls its own exported functions through the PLT too. */
static uint64_t past_stub(const struct function_file *file, uint64_t target)
{
	const struct listed_symbol *stub = symbol_at(file, target);
	const char *name = is_stub(file, stub) ? function_symbol_name(file, stub) : NULL;
	size_t length = name ? strcspn(name, "@") : 0;

	for (size_t i = 0; length && i < file->first_stub; i++) {
		const struct listed_symbol *symbol = &file->list.symbols.items[i];
		const char *own = function_symbol_name(file, symbol);

		if (!symbol->indirect && !strncmp(own, name, length) && !own[length])
			return symbol->start;
	}
	return target;
}

static void follow_jump(struct exit_search *search, uint64_t from, uint64_t target)
{
	const struct function_file *file = search->file;
	const struct listed_symbol *symbol = symbol_at(file, target);
	struct extent extent = extent_at(search, target);

	if (is_stub(file, symbol)) {
		const char *name = function_symbol_name(file, symbol);

		if (!fnmatch(SAFE_CALLEES, name, FNM_EXTMATCH))
			vector_push(&search->exits->safe_jumps, from);
		else
			search->exits->unseen = name;
		return;
	}
	vector_for_each(part, &search->parts) {
		if (*part == extent.start)
			return;
	}
	if (extent.end && search->parts.size < MOST_PARTS)
		vector_push(&search->parts, extent.start);
	else
		search->exits->unseen =
			symbol ? function_symbol_name(file, symbol) : "unnamed code";
}

static bool has_mnemonic(const char *text, const char *mnemonic)
{
	if (starts_with(text, "rep") || starts_with(text, "bnd ") || starts_with(text, "notrack "))
		text += strcspn(text, " ");
	return starts_with(text + strspn(text, " "), mnemonic);
}

static void note_instruction(struct exit_search *search, struct extent extent, uint64_t at,
			     const struct decoded *decoded)
{
	bool is_call = has_mnemonic(decoded->text, "call") || has_mnemonic(decoded->text, "bl ");
	bool is_always = has_mnemonic(decoded->text, "jmp") || has_mnemonic(decoded->text, "b ");
	size_t safe_jumps = search->exits->safe_jumps.size;

	if (has_mnemonic(decoded->text, "ret"))
		vector_push(&search->exits->returns, at);
	else if (is_always && strstr(decoded->text, "(%rip)"))
		search->exits->unseen = "a library's function";
	if (!decoded->has_target || is_call)
		return;
	search->exits->loops |= decoded->target == search->entry;
	if (decoded->target < extent.start || decoded->target >= extent.end)
		follow_jump(search, at, past_stub(search->file, decoded->target));
	/* A return probe is armed even if the jump is not taken. */
	if (!is_always && search->exits->safe_jumps.size > safe_jumps) {
		search->exits->safe_jumps.size = safe_jumps;
		search->exits->unseen = "a library's function";
	}
}

static bool read_part(struct exit_search *search, struct extent extent)
{
	size_t size = extent.end - extent.start;
	auto_mem uint8_t *code =
		size && size <= MOST_FUNCTION_BYTES
			? elf_file_load(search->file->object->elf, extent.start, size)
			: NULL;

	if (!code)
		return false;

	auto_mem bool *is_start = xcalloc(size, sizeof(bool));
	auto_vector offset_list targets = { 0 };

	for (size_t at = 0; at < size;) {
		struct decoded decoded = disassembler_decode(search->disassembler, code + at,
							     size - at, extent.start + at);

		if (decoded.size == 1 && starts_with(decoded.text, ".byte"))
			return false;
		is_start[at] = true;
		if (decoded.has_target && decoded.target - extent.start < size)
			vector_push(&targets, decoded.target - extent.start);
		note_instruction(search, extent, extent.start + at, &decoded);
		at += decoded.size;
	}
	vector_for_each(target, &targets) {
		/* glibc jumps over the prefix of a locked instruction while it has one thread. */
		if (!is_start[*target] && code[*target - 1] != 0xf0)
			return false;
	}
	return true;
}

bool function_find_exits(const struct function_file *file, const struct function *function,
			 struct function_exits *exits)
{
	auto_free(disassembler) struct disassembler *disassembler =
		disassembler_new(file->object->elf->machine);
	auto_free(cfi) struct cfi *cfi = cfi_new(file->object);
	struct exit_search search = { file, disassembler, cfi, function_entry(file, function),
				      .exits = exits };
	bool is_sure = disassembler;

	vector_push(&search.parts, function->start);
	for (size_t i = 0; is_sure && i < search.parts.size; i++) {
		struct extent extent = extent_at(&search, search.parts.items[i]);

		is_sure = read_part(&search, extent);
	}
	vector_deinit(&search.parts);
	return is_sure;
}
