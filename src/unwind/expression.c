#include "unwind/expression.h"

#include <dwarf.h>

/* Consumes the next operation if it is one of these, and returns which. Else -1. */
static int accept_range(struct cursor *rest, int first, int last)
{
	if (rest->next == rest->end || *rest->next < first || *rest->next > last)
		return -1;
	return *rest->next++ - first;
}

static bool accept(struct cursor *rest, int operation)
{
	return accept_range(rest, operation, operation) == 0;
}

static bool accept_register(struct cursor *rest, uint64_t *reg, int64_t *offset)
{
	int number = accept_range(rest, DW_OP_breg0, DW_OP_breg31);

	if (number < 0 && !accept(rest, DW_OP_bregx))
		return false;
	*reg = number < 0 ? cursor_leb128(rest) : (uint64_t)number;
	*offset = cursor_signed_leb128(rest);
	return true;
}

static bool is_finished(const struct cursor *rest)
{
	return rest->next == rest->end && !rest->failed;
}

/* What follows "SP + 8" in the expression that linkers give to x86-64 PLT stubs. */
static bool parse_plt(struct cursor *rest, struct unwind_rule *rule)
{
	if (!accept(rest, DW_OP_lit15) || !accept(rest, DW_OP_and))
		return false;
	rule->kind = RULE_PLT;
	rule->addend = (int16_t)accept_range(rest, DW_OP_lit0, DW_OP_lit15);
	return rule->addend >= 0 && accept(rest, DW_OP_ge) && accept(rest, DW_OP_lit3) &&
	       accept(rest, DW_OP_shl) && accept(rest, DW_OP_plus);
}

static bool parse_cfa(struct cursor *rest, struct unwind_rule *rule)
{
	uint64_t base, index;
	int64_t offset, index_offset;

	if (!accept_register(rest, &base, &offset) || base >= GENERAL_REGISTERS ||
	    offset != (int32_t)offset)
		return false;
	rule->kind = RULE_REGISTER;
	rule->base = base;
	rule->cfa_offset = (int32_t)offset;
	if (is_finished(rest))
		return true;

	if (accept_register(rest, &index, &index_offset)) {
		if (ARCH_X86_64 && index == REG_RA && !index_offset)
			return parse_plt(rest, rule);
		/* OpenSSL's arithmetic keeps the old stack pointer past an array of words. */
		if (index >= GENERAL_REGISTERS || index_offset || !accept(rest, DW_OP_lit8) ||
		    !accept(rest, DW_OP_mul) || !accept(rest, DW_OP_plus))
			return false;
		rule->flags |= RULE_INDEXED;
		rule->index = index;
	}
	if (!accept(rest, DW_OP_deref))
		return false;

	uint64_t addend = accept(rest, DW_OP_plus_uconst) ? cursor_leb128(rest) : 0;

	rule->kind = RULE_DEREFERENCE;
	/* OCaml finds a fiber's parent, and in that its stack pointer. */
	if (accept(rest, DW_OP_deref)) {
		if (rule->flags || addend % 8 || addend / 8 > UINT8_MAX)
			return false;
		rule->kind = RULE_TWO_LOADS;
		rule->index = addend / 8;
		addend = accept(rest, DW_OP_plus_uconst) ? cursor_leb128(rest) : 0;
	}
	rule->addend = (int16_t)addend;
	return addend <= INT16_MAX;
}

struct unwind_rule expression_to_cfa(struct cursor expression)
{
	struct unwind_rule rule = { 0 };

	return parse_cfa(&expression, &rule) && is_finished(&expression)
		       ? rule
		       : (struct unwind_rule){ .kind = RULE_UNSUPPORTED };
}

struct register_place expression_to_place(struct cursor expression)
{
	struct register_place place = { PLACE_OTHER, 0 };
	uint64_t base;
	int64_t offset;

	/* It starts with the CFA on its stack. */
	if (accept(&expression, DW_OP_plus_uconst))
		place = place_in_memory(PLACE_FROM_CFA, (int64_t)cursor_leb128(&expression));
	else if (accept_register(&expression, &base, &offset) && base == REG_FP)
		place = place_in_memory(PLACE_FROM_FP, offset);
	return is_finished(&expression) ? place : (struct register_place){ PLACE_OTHER, 0 };
}
