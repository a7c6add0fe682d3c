#include "runtime/ruby/hidden.h"

#include <string.h>

#include "runtime/exports.h"

#define MAX_CODE_BYTES 1024
#define OPCODE_JUMP 0xe9
/* The ModRM byte of an operand that is relative to the next instruction. */
#define IS_RELATIVE(byte) (((byte)&0xc7) == 0x05)

/* The table starts with the next ID to give out, which follows those of the parser's tokens. */
#define MIN_FIRST_ID 200
#define MAX_FIRST_ID 400

struct code {
	struct address_range range;
	uint8_t bytes[MAX_CODE_BYTES];
};

/* Leaves it empty for a function that is missing, or too long to be the one we want. */
static void read_code(const struct elf_file *elf, struct address_range range, struct code *code)
{
	code->range = range;
	if (elf->machine != EM_X86_64 || range.size > sizeof(code->bytes) ||
	    !elf_file_read_address(elf, range.start, code->bytes, range.size))
		code->range.size = 0;
}

/* Of the distance that follows the byte at `at`. */
static uint64_t target_after(const struct code *code, size_t at)
{
	int32_t distance;

	memcpy(&distance, code->bytes + at + 1, sizeof(distance));
	return code->range.start + at + 1 + sizeof(distance) + distance;
}

/* The function that this one ends by jumping to. Empty unless there is exactly one. */
static struct address_range tail_call_of(const struct elf_file *elf, struct address_range function)
{
	struct address_range found = { 0 };
	struct code code;

	read_code(elf, function, &code);
	for (size_t at = 0; at + 5 <= code.range.size; at++) {
		if (code.bytes[at] != OPCODE_JUMP)
			continue;

		struct address_range callee = function_at(elf, target_after(&code, at));

		if (!callee.size || callee.start == function.start)
			continue;
		if (found.size && found.start != callee.start)
			return (struct address_range){ 0 };
		found = callee;
	}
	return found;
}

static struct address_range range_of(Elf64_Sym symbol)
{
	return (struct address_range){ symbol.st_value, symbol.st_size };
}

struct address_range ruby_find_loop(const struct elf_file *elf)
{
	Elf64_Sym loop = any_symbol(elf, "rb_vm_exec");

	return loop.st_value ? range_of(loop)
			     : tail_call_of(elf, range_of(export_symbol(elf, "rb_iseq_eval")));
}

static bool is_table_of_symbols(const struct elf_file *elf, uint64_t address)
{
	uint64_t words[3];

	return address % 8 == 0 && elf_file_locate(elf, address, PF_W).size &&
	       elf_file_read_address(elf, address, words, sizeof(words)) &&
	       words[0] >= MIN_FIRST_ID && words[0] <= MAX_FIRST_ID && !words[1] && !words[2];
}

static uint64_t symbols_used_by(const struct elf_file *elf, struct address_range function)
{
	struct code code;

	read_code(elf, function, &code);
	for (size_t at = 0; at + 5 <= code.range.size; at++) {
		if (IS_RELATIVE(code.bytes[at]) &&
		    is_table_of_symbols(elf, target_after(&code, at)))
			return target_after(&code, at);
	}
	return 0;
}

uint64_t ruby_find_symbols(const struct elf_file *elf)
{
	struct address_range lookup = range_of(export_symbol(elf, "rb_id2str"));

	return symbols_used_by(elf, lookup) ?: symbols_used_by(elf, tail_call_of(elf, lookup)) ?:
		       any_symbol(elf, "ruby_global_symbols").st_value;
}
