/*
 * libdw would run an FDE from its start for every row, which takes a third of a second for one
 * function of GCC. This runs each once, and follows only the CFA and the registers that a walk
 * needs. The tests hold its rules against libdw's and readelf's.
 */
#include "unwind/interpret.h"

#include <dwarf.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "unwind/expression.h"

#define MAX_REMEMBERED_STATES 16
#define HOT static inline __attribute__((always_inline))

enum column {
	COLUMN_RA,
	COLUMN_FP,
	COLUMN_BX,
	COLUMN_SP,
	COLUMN_IGNORED,
	COLUMN_COUNT,
};

struct frame_state {
	bool has_cfa_register; /* else the CFA is `expression` */
	uint64_t cfa_register;
	int64_t cfa_offset;
	struct unwind_rule expression;
	struct register_place places[COLUMN_COUNT];
};

struct machine {
	const struct cie *cie;
	struct frame_state state, initial, remembered[MAX_REMEMBERED_STATES];
	int remembered_count;
	bool is_usable; /* the CIE's own instructions were */
};

static const struct unwind_rule unsupported = { .kind = RULE_UNSUPPORTED };

HOT enum column column_of(const struct cie *cie, uint64_t reg)
{
	if (reg == cie->return_register)
		return COLUMN_RA;
	return reg == REG_FP   ? COLUMN_FP
	       : reg == REG_BX ? COLUMN_BX
	       : reg == REG_SP ? COLUMN_SP
			       : COLUMN_IGNORED;
}

/* Multiplies without overflow. A number that large is out of every range that we accept. */
HOT int64_t unfactor(const struct cie *cie, uint64_t factored)
{
	return (int64_t)factored == (int32_t)factored ? (int64_t)factored * cie->data_alignment
						      : INT64_MAX;
}

static struct cursor read_block(struct cursor *cursor)
{
	uint64_t size = cursor_leb128(cursor);
	const uint8_t *start = cursor->next;

	cursor_skip(cursor, size);
	return (struct cursor){ start, cursor->next, false };
}

/* For the instructions that name a register and say where it is. */
static struct register_place read_place(const struct machine *machine, uint8_t opcode,
					enum column column, struct cursor *cursor)
{
	const struct cie *cie = machine->cie;
	uint64_t number;

	switch (opcode) {
	case DW_CFA_offset_extended:
		return place_in_memory(PLACE_FROM_CFA, unfactor(cie, cursor_leb128(cursor)));
	case DW_CFA_offset_extended_sf:
		return place_in_memory(PLACE_FROM_CFA, unfactor(cie, cursor_signed_leb128(cursor)));
	case DW_CFA_GNU_negative_offset_extended:
		return place_in_memory(PLACE_FROM_CFA, unfactor(cie, -cursor_leb128(cursor)));
	case DW_CFA_restore_extended:
		return machine->initial.places[column];
	case DW_CFA_undefined:
		return (struct register_place){ PLACE_UNDEFINED, 0 };
	case DW_CFA_same_value:
		return (struct register_place){ PLACE_UNCHANGED, 0 };
	case DW_CFA_register:
		number = cursor_leb128(cursor);
		if (number < GENERAL_REGISTERS)
			return (struct register_place){ PLACE_REGISTER, (int16_t)number };
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		if (!cursor_leb128(cursor))
			return (struct register_place){ PLACE_IS_CFA, 0 };
		break;
	case DW_CFA_expression:
		return expression_to_place(read_block(cursor));
	case DW_CFA_val_expression:
		read_block(cursor);
		break;
	default:
		cursor->failed = true;
	}
	return (struct register_place){ PLACE_OTHER, 0 };
}

/* Returns how far the instruction moves on, in units of the code alignment. */
static uint32_t run_rare(struct machine *machine, uint8_t opcode, struct cursor *cursor)
{
	struct frame_state *state = &machine->state;
	enum column column;

	switch (opcode) {
	case DW_CFA_advance_loc1:
		return cursor_fixed(cursor, 1);
	case DW_CFA_advance_loc2:
		return cursor_fixed(cursor, 2);
	case DW_CFA_advance_loc4:
		return cursor_fixed(cursor, 4);
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		state->has_cfa_register = true;
		state->cfa_register = cursor_leb128(cursor);
		state->cfa_offset = opcode == DW_CFA_def_cfa
					    ? (int64_t)cursor_leb128(cursor)
					    : unfactor(machine->cie, cursor_signed_leb128(cursor));
		break;
	case DW_CFA_def_cfa_expression:
		state->has_cfa_register = false;
		state->expression = expression_to_cfa(read_block(cursor));
		break;
	/* DWARF allows these only while the CFA is a register and an offset. */
	case DW_CFA_def_cfa_register:
		state->cfa_register = cursor_leb128(cursor);
		state->expression = unsupported;
		break;
	case DW_CFA_def_cfa_offset_sf:
		state->cfa_offset = unfactor(machine->cie, cursor_signed_leb128(cursor));
		state->expression = unsupported;
		break;
	case DW_CFA_remember_state:
		cursor->failed |= machine->remembered_count == MAX_REMEMBERED_STATES;
		if (!cursor->failed)
			machine->remembered[machine->remembered_count++] = *state;
		break;
	case DW_CFA_restore_state:
		cursor->failed |= !machine->remembered_count;
		if (!cursor->failed)
			*state = machine->remembered[--machine->remembered_count];
		break;
	case DW_CFA_GNU_args_size:
		cursor_leb128(cursor);
		break;
	case DW_CFA_AARCH64_negate_ra_state: /* a walk strips every return address anyway */
		cursor->failed |= !ARCH_ARM64;
		break;
	default:
		column = column_of(machine->cie, cursor_leb128(cursor));
		state->places[column] = read_place(machine, opcode, column, cursor);
	}
	return 0;
}

HOT uint64_t read_number(struct cursor *cursor)
{
	return cursor->next < cursor->end && *cursor->next < 0x80 ? *cursor->next++
								  : cursor_leb128(cursor);
}

/* Runs up to the end of a row, and returns its length: UINT64_MAX for the last, 0 if corrupt. */
HOT uint64_t run_row(struct machine *machine, struct cursor *cursor)
{
	struct frame_state *state = &machine->state;
	const struct cie *cie = machine->cie;

	while (cursor->next < cursor->end && !cursor->failed) {
		uint8_t opcode = *cursor->next++, operand = opcode & 0x3f;
		uint64_t distance = 0;

		if (opcode == DW_CFA_def_cfa_offset) {
			state->cfa_offset = (int64_t)read_number(cursor);
			state->expression.kind = RULE_UNSUPPORTED;
		} else if (opcode - operand == DW_CFA_advance_loc) {
			distance = operand;
		} else if (opcode - operand == DW_CFA_offset) {
			state->places[column_of(cie, operand)] =
				place_in_memory(PLACE_FROM_CFA, unfactor(cie, read_number(cursor)));
		} else if (opcode - operand == DW_CFA_restore) {
			enum column column = column_of(cie, operand);

			state->places[column] = machine->initial.places[column];
		} else if (opcode != DW_CFA_nop) {
			/* With a copy, the cursor can stay in registers. */
			struct cursor copy = *cursor;

			distance = run_rare(machine, opcode, &copy);
			*cursor = copy;
		}
		if (distance)
			return distance * cie->code_alignment;
	}
	return cursor->failed ? 0 : UINT64_MAX;
}

/* Returns the rule's flags for a register that calls preserve. */
HOT uint8_t translate_preserved(struct register_place place, int16_t *slot, uint8_t from_fp,
				uint8_t lost)
{
	bool is_saved = place.kind == PLACE_FROM_CFA || place.kind == PLACE_FROM_FP;

	*slot = is_saved ? place.slot : (int16_t)0;
	if (place.kind == PLACE_FROM_FP)
		return from_fp;
	return is_saved || place.kind <= PLACE_UNDEFINED ? 0 : lost;
}

/* RULE_UNSUPPORTED unless the rule would give exactly the caller that the state describes. */
static struct unwind_rule translate(const struct frame_state *state, int return_register)
{
	struct register_place ra = state->places[COLUMN_RA];
	struct unwind_rule rule = state->expression;
	enum place_kind sp = state->places[COLUMN_SP].kind;

	if (ra.kind == PLACE_UNDEFINED)
		return return_register == REG_RA ? (struct unwind_rule){ .kind = RULE_END }
						 : unsupported;
	if (state->has_cfa_register) {
		if (state->cfa_register >= GENERAL_REGISTERS ||
		    state->cfa_offset != (int32_t)state->cfa_offset)
			return unsupported;
		rule = (struct unwind_rule){ .kind = RULE_REGISTER,
					     .base = state->cfa_register,
					     .cfa_offset = (int32_t)state->cfa_offset };
	}
	/* longjmp() and setcontext() describe a stack pointer that is not the CFA. */
	if (rule.kind == RULE_UNSUPPORTED ||
	    (sp != PLACE_UNCHANGED && sp != PLACE_UNDEFINED && sp != PLACE_IS_CFA))
		return unsupported;

	if (ra.kind == PLACE_UNCHANGED && return_register < GENERAL_REGISTERS)
		ra = (struct register_place){ PLACE_REGISTER, (int16_t)return_register };
	if (ra.kind == PLACE_REGISTER)
		rule.flags |= RULE_RA_IN_REGISTER;
	else if (ra.kind != PLACE_FROM_CFA)
		return unsupported;
	rule.ra_slot = ra.slot;
	rule.flags |= translate_preserved(state->places[COLUMN_FP], &rule.fp_slot, RULE_FP_FROM_FP,
					  RULE_FP_LOST);
	rule.flags |= translate_preserved(state->places[COLUMN_BX], &rule.bx_slot, RULE_BX_FROM_FP,
					  RULE_BX_LOST);

	if (rule.kind == RULE_REGISTER && (rule.base == REG_SP || rule.base == REG_FP) &&
	    rule.cfa_offset > 0 && !rule.flags && (ARCH_ARM64 || rule.ra_slot == -1))
		rule.kind = rule.base == REG_SP ? RULE_SP : RULE_FP;
	return rule;
}

/* Nearly every row: the CFA counts from SP or FP, and registers are saved below it or not at all.
 */
HOT bool translate_common(const struct frame_state *state, struct unwind_rule *rule)
{
	const struct register_place *places = state->places;
	uint64_t base = state->cfa_register;

	if (!state->has_cfa_register || (base != REG_SP && base != REG_FP) ||
	    state->cfa_offset <= 0 || state->cfa_offset > INT32_MAX ||
	    places[COLUMN_RA].kind != PLACE_FROM_CFA ||
	    (ARCH_X86_64 && places[COLUMN_RA].slot != -1) ||
	    (places[COLUMN_FP].kind | places[COLUMN_BX].kind) > PLACE_FROM_CFA ||
	    places[COLUMN_SP].kind != PLACE_UNCHANGED)
		return false;
	*rule = (struct unwind_rule){ .cfa_offset = (int32_t)state->cfa_offset,
				      .ra_slot = places[COLUMN_RA].slot,
				      .fp_slot = places[COLUMN_FP].slot,
				      .bx_slot = places[COLUMN_BX].slot,
				      .kind = base == REG_SP ? RULE_SP : RULE_FP,
				      .base = base };
	return true;
}

static __attribute__((noinline)) uint16_t rare_rule_id(struct chunk *chunk,
						       const struct machine *machine)
{
	struct unwind_rule rule = translate(&machine->state, machine->cie->return_register);

	/* Runtimes mark a function so to keep debuggers going where it changes stacks. */
	if (machine->cie->is_signal_frame && rule.kind >= RULE_REGISTER &&
	    rule.kind <= RULE_TWO_LOADS)
		rule.flags |= RULE_SWITCHES_STACK;
	return chunk_rule_id(chunk, rule);
}

HOT uint16_t rule_id(struct chunk *chunk, const struct machine *machine)
{
	struct unwind_rule rule;

	return translate_common(&machine->state, &rule) ? chunk_rule_id(chunk, rule)
							: rare_rule_id(chunk, machine);
}

static void start_function(struct machine *machine, const struct cie *cie)
{
	if (machine->cie != cie) {
		struct cursor cursor = { cie->instructions,
					 cie->instructions + cie->instruction_bytes, false };

		machine->cie = cie;
		machine->state = machine->initial =
			(struct frame_state){ .expression = unsupported };
		machine->remembered_count = 0;
		/* The return address's column cannot also be another's. */
		machine->is_usable =
			run_row(machine, &cursor) == UINT64_MAX && cie->return_register != REG_FP &&
			cie->return_register != REG_BX && cie->return_register != REG_SP;
		machine->initial = machine->state;
	}
	machine->state = machine->initial;
	machine->remembered_count = 0;
}

/* There must be room. `offset` is past the start of the last row, or before the chunk. */
HOT void append_row(struct chunk *chunk, uint64_t offset, uint16_t rule)
{
	size_t size = chunk->rows.size;

	chunk->rows.items[size] =
		(struct chunk_row){ MAX(offset, chunk->start) - chunk->start, rule };
	chunk->rows.size += !size || chunk->rows.items[size - 1].rule != rule;
}

/* From a corrupt instruction on, the function is unsupported. */
static void append_function(struct chunk *chunk, struct machine *machine,
			    const struct fde_list *list, const struct fde *fde)
{
	const uint8_t *instructions = list->instructions.items + fde->instructions;
	struct cursor cursor = { instructions, instructions + fde->instruction_bytes, false };
	uint64_t end = MIN(fde->end, chunk->end);

	start_function(machine, &list->cies.items[fde->cie]);
	cursor.failed = fde->is_too_long || !machine->is_usable;
	for (uint64_t offset = fde->start, size; offset < end; offset += size) {
		size = run_row(machine, &cursor);
		if (!size) {
			append_row(chunk, offset, chunk_kind_id(chunk, RULE_UNSUPPORTED));
			return;
		}
		size = MIN(size, end - offset);
		if (offset + size > chunk->start)
			append_row(chunk, offset, rule_id(chunk, machine));
	}
}

/* The rows that the chunk had, which stay where there is no FDE. */
struct old_rows {
	const struct chunk_row *current, *last;
};

static void append_old(struct chunk *chunk, struct old_rows *old, uint64_t start, uint64_t end)
{
	if (start >= end)
		return;
	while (old->current < old->last && chunk->start + old->current[1].start <= start)
		old->current++;
	append_row(chunk, start, old->current->rule);
	while (old->current < old->last && chunk->start + old->current[1].start < end) {
		old->current++;
		append_row(chunk, chunk->start + old->current->start, old->current->rule);
	}
}

void interpret_fdes(struct chunk *chunk, const struct fde_list *list)
{
	vector_for_each(fde, &list->fdes) {
		if (fde->is_trampoline)
			chunk_set_trampoline(chunk, fde->start, fde->end);
	}

	size_t old_count = take_leaving(chunk->rows.size, 0);
	auto_mem struct chunk_row *old_rows = take(chunk->rows.items);
	struct old_rows old = { old_rows, old_rows + old_count - 1 };
	/* An instruction ends one row at most. An FDE adds its last, and one for what follows. */
	size_t most_rows = old_count + list->instructions.size + 2 * list->fdes.size;
	uint64_t done = chunk->start;
	struct machine machine;

	machine.cie = NULL;
	chunk->rows.capacity = 0;
	vector_reserve(&chunk->rows, MIN(most_rows, CHUNK_BYTES) + 1);
	vector_for_each(fde, &list->fdes) {
		if (fde->end <= chunk->start || fde->start >= chunk->end || fde->is_trampoline)
			continue;
		append_old(chunk, &old, done, fde->start);
		append_function(chunk, &machine, list, fde);
		done = fde->end;
	}
	append_old(chunk, &old, done, chunk->end);
}
