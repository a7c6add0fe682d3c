/*
 * Holds our rules for a file against those made from libdw's reading of its .eh_frame, expressions
 * included. Prints the offset of each row that differs, and then how many places were compared.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>

#include "unwind/cfi.h"

/* A DWARF expression, consumed from the front. */
struct expression {
	const Dwarf_Op *next;
	size_t left;
};

enum place_kind {
	PLACE_UNDEFINED,
	PLACE_UNCHANGED,
	PLACE_IS_CFA,
	PLACE_FROM_CFA,
	PLACE_FROM_FP,
	PLACE_REGISTER,
	PLACE_OTHER,
};

/* Where a caller's register is. */
struct place {
	enum place_kind kind;
	int16_t slot; /* in words, or a register's number */
};

static const Dwarf_Op *accept_range(struct expression *expression, int first, int last)
{
	if (!expression->left || expression->next->atom < first || expression->next->atom > last)
		return NULL;
	expression->left--;
	return expression->next++;
}

static const Dwarf_Op *accept(struct expression *expression, int atom)
{
	return accept_range(expression, atom, atom);
}

static bool accept_register(struct expression *expression, uint64_t *reg, int64_t *offset)
{
	const Dwarf_Op *op = accept_range(expression, DW_OP_breg0, DW_OP_breg31);

	if (op) {
		*reg = op->atom - DW_OP_breg0;
		*offset = op->number;
	} else if ((op = accept(expression, DW_OP_bregx))) {
		*reg = op->number;
		*offset = op->number2;
	}
	return op;
}

/* What follows "SP + 8" in the expression that linkers give to x86-64 PLT stubs. */
static bool translate_plt(struct expression *rest, struct unwind_rule *rule)
{
	if (!accept(rest, DW_OP_lit15) || !accept(rest, DW_OP_and))
		return false;

	const Dwarf_Op *threshold = accept_range(rest, DW_OP_lit0, DW_OP_lit15);

	if (!threshold)
		return false;
	rule->kind = RULE_PLT;
	rule->addend = threshold->atom - DW_OP_lit0;
	return accept(rest, DW_OP_ge) && accept(rest, DW_OP_lit3) && accept(rest, DW_OP_shl) &&
	       accept(rest, DW_OP_plus) && !rest->left;
}

static bool translate_cfa(Dwarf_Frame *row, struct unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;
	uint64_t base, index;
	int64_t offset, index_offset;

	if (dwarf_frame_cfa(row, &ops, &count))
		return false;

	struct expression cfa = { ops, count };

	if (!accept_register(&cfa, &base, &offset) || base >= GENERAL_REGISTERS ||
	    offset != (int32_t)offset)
		return false;
	rule->kind = RULE_REGISTER;
	rule->base = base;
	rule->cfa_offset = offset;
	if (!cfa.left)
		return true;

	if (accept_register(&cfa, &index, &index_offset)) {
		if (ARCH_X86_64 && index == REG_RA && !index_offset)
			return translate_plt(&cfa, rule);
		/* OpenSSL's arithmetic keeps the old stack pointer past an array of words. */
		if (index >= GENERAL_REGISTERS || index_offset || !accept(&cfa, DW_OP_lit8) ||
		    !accept(&cfa, DW_OP_mul) || !accept(&cfa, DW_OP_plus))
			return false;
		rule->flags |= RULE_INDEXED;
		rule->index = index;
	}
	if (!accept(&cfa, DW_OP_deref))
		return false;

	const Dwarf_Op *addend = accept(&cfa, DW_OP_plus_uconst);

	rule->kind = RULE_DEREFERENCE;
	rule->addend = addend ? addend->number : 0;
	return !cfa.left && (!addend || addend->number <= INT16_MAX);
}

static struct place in_memory(enum place_kind kind, int64_t offset)
{
	int64_t slot = offset / 8;

	if (offset % 8 || slot != (int16_t)slot || (kind == PLACE_FROM_CFA && !slot))
		return (struct place){ PLACE_OTHER, 0 };
	return (struct place){ kind, slot };
}

static struct place place_of(Dwarf_Frame *row, int reg)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	if (dwarf_frame_register(row, reg, storage, &ops, &count))
		return (struct place){ PLACE_OTHER, 0 };
	if (!count)
		return (struct place){ ops ? PLACE_UNDEFINED : PLACE_UNCHANGED, 0 };

	struct expression place = { ops, count };
	const Dwarf_Op *op = accept(&place, DW_OP_regx);
	struct place found = { PLACE_OTHER, 0 };
	uint64_t base;
	int64_t offset;

	if (op) {
		if (op->number < GENERAL_REGISTERS)
			found = (struct place){ PLACE_REGISTER, op->number };
	} else if (accept(&place, DW_OP_call_frame_cfa)) {
		if (accept(&place, DW_OP_stack_value))
			found.kind = PLACE_IS_CFA;
		else if ((op = accept(&place, DW_OP_plus_uconst)))
			found = in_memory(PLACE_FROM_CFA, op->number);
		else if (accept_register(&place, &base, &offset) && base == REG_FP)
			found = in_memory(PLACE_FROM_FP, offset);
	}
	return place.left ? (struct place){ PLACE_OTHER, 0 } : found;
}

/* Returns the rule's flags for a register that calls preserve. */
static uint8_t translate_preserved(Dwarf_Frame *row, int reg, int16_t *slot, uint8_t from_fp,
				   uint8_t lost)
{
	struct place place = place_of(row, reg);

	switch (place.kind) {
	case PLACE_UNDEFINED: /* libdw's answer for some registers that a row does not mention */
	case PLACE_UNCHANGED:
		return 0;
	case PLACE_FROM_CFA:
	case PLACE_FROM_FP:
		*slot = place.slot;
		return place.kind == PLACE_FROM_FP ? from_fp : 0;
	default:
		return lost;
	}
}

static struct unwind_rule translate_row(Dwarf_Frame *row)
{
	const struct unwind_rule unsupported = { .kind = RULE_UNSUPPORTED };
	struct unwind_rule rule = { 0 };
	int return_register = dwarf_frame_info(row, NULL, NULL, NULL);
	struct place ra = place_of(row, return_register);

	if (ra.kind == PLACE_UNDEFINED)
		return return_register == REG_RA ? (struct unwind_rule){ .kind = RULE_END }
						 : unsupported;
	/* longjmp() and setcontext() describe a stack pointer that is not the CFA. */
	if (!translate_cfa(row, &rule) || place_of(row, REG_SP).kind > PLACE_IS_CFA)
		return unsupported;

	if (ra.kind == PLACE_UNCHANGED && return_register < GENERAL_REGISTERS)
		ra = (struct place){ PLACE_REGISTER, return_register };
	if (ra.kind == PLACE_REGISTER)
		rule.flags |= RULE_RA_IN_REGISTER;
	else if (ra.kind != PLACE_FROM_CFA)
		return unsupported;
	rule.ra_slot = ra.slot;
	rule.flags |=
		translate_preserved(row, REG_FP, &rule.fp_slot, RULE_FP_FROM_FP, RULE_FP_LOST);
	rule.flags |=
		translate_preserved(row, REG_BX, &rule.bx_slot, RULE_BX_FROM_FP, RULE_BX_LOST);

	if (rule.kind == RULE_REGISTER && (rule.base == REG_SP || rule.base == REG_FP) &&
	    rule.cfa_offset > 0 && !rule.flags && (ARCH_ARM64 || rule.ra_slot == -1))
		rule.kind = rule.base == REG_SP ? RULE_SP : RULE_FP;
	return rule;
}

static bool agrees_at(Dwarf_CFI *reference, const struct elf_file *elf, uint64_t offset,
		      const struct unwind_rule *ours, size_t *compared)
{
	auto_mem Dwarf_Frame *row = NULL;
	uint64_t address;
	bool is_signal_frame;

	if (!elf_file_code_address(elf, offset, &address) ||
	    dwarf_cfi_addrframe(reference, address, &row))
		return true;
	++*compared;
	dwarf_frame_info(row, NULL, NULL, &is_signal_frame);

	struct unwind_rule theirs =
		is_signal_frame ? (struct unwind_rule){ .kind = RULE_SIGNAL } : translate_row(row);

	/* That comes from the code. */
	theirs.flags |= ours->flags & RULE_REGISTERS_SURVIVE;
	return memcmp(ours, &theirs, sizeof(theirs)) == 0;
}

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;

	if (fd < 0 || elf_version(EV_CURRENT) == EV_NONE)
		return 2;

	auto_free(object_file) struct object_file *object =
		object_file_open(fd, &(struct binary_origin){ argv[1], -1 });
	auto_free(cfi) struct cfi *cfi = cfi_new(object);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Dwarf_CFI *reference = dwarf_getcfi_elf(elf);
	size_t compared = 0;

	for (uint64_t start = cfi_next_chunk(cfi, 0); start != CFI_NO_CHUNK;
	     start = cfi_next_chunk(cfi, start + CHUNK_BYTES)) {
		auto_free(chunk) struct chunk *chunk = cfi_chunk(cfi, start);

		for (size_t i = 0; i < chunk->rows.size; i++) {
			const struct chunk_row *row = &chunk->rows.items[i];
			const struct unwind_rule *rule = &chunk->rules.items[row->rule];
			uint64_t end = i + 1 < chunk->rows.size ? start + row[1].start : chunk->end;

			if (!agrees_at(reference, object->elf, start + row->start, rule,
				       &compared) ||
			    !agrees_at(reference, object->elf, end - 1, rule, &compared))
				printf("%" PRIx64 "\n", start + row->start);
		}
	}
	printf("%zu\n", compared);
	dwarf_cfi_end(reference);
	elf_end(elf);
	return 0;
}
