#include "unwind/row_states.h"

#include <dwarf.h>

#include "arch.h"
#include "base/cursor.h"

#define MAX_INSTRUCTION_BYTES 256
#define MAX_REMEMBERED_STATES 16

/* In the order in which a state lists them. */
enum column {
	COLUMN_CFA,
	COLUMN_CFA_REGISTER,
	COLUMN_CFA_OFFSET,
	COLUMN_RA,
	COLUMN_FP,
	COLUMN_BX,
	COLUMN_SP,
	COLUMN_COUNT,
	COLUMN_IGNORED = COLUMN_COUNT,
};

/* The instruction that last set each column. */
struct state {
	struct setter {
		const uint8_t *bytes;
		size_t size;
	} setters[COLUMN_COUNT + 1];
};

struct machine {
	const struct cie *cie;
	struct state state, initial, remembered[MAX_REMEMBERED_STATES];
	int remembered_count;
};

/* n: a number, b: a block, and a digit: that many bytes of the distance to the next row. */
static const char *const operands[DW_CFA_advance_loc] = {
	[DW_CFA_nop] = "",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "nn",
	[DW_CFA_restore_extended] = "n",
	[DW_CFA_undefined] = "n",
	[DW_CFA_same_value] = "n",
	[DW_CFA_register] = "nn",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "nn",
	[DW_CFA_def_cfa_register] = "n",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_expression] = "nb",
	[DW_CFA_offset_extended_sf] = "nn",
	[DW_CFA_def_cfa_sf] = "nn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "nn",
	[DW_CFA_val_offset_sf] = "nn",
	[DW_CFA_val_expression] = "nb",
	[DW_CFA_AARCH64_negate_ra_state] = ARCH_ARM64 ? "" : NULL,
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "nn",
};

/* Returns the opcode, and sets its first operand. */
static uint8_t decode(struct cursor *cursor, uint64_t *first)
{
	uint8_t opcode = cursor_fixed(cursor, 1);

	*first = opcode & 0x3f;
	if (opcode & 0xc0) {
		if ((opcode & 0xc0) == DW_CFA_offset)
			cursor_leb128(cursor);
		return opcode & 0xc0;
	}
	cursor->failed |= !operands[opcode];
	for (const char *kind = operands[opcode]; kind && *kind; kind++) {
		uint64_t value =
			*kind <= '9' ? cursor_fixed(cursor, *kind - '0') : cursor_leb128(cursor);

		if (*kind == 'b')
			cursor_skip(cursor, value);
		if (kind == operands[opcode])
			*first = value;
	}
	return opcode;
}

static enum column column_of(const struct cie *cie, uint64_t reg)
{
	if (reg == cie->return_register)
		return COLUMN_RA;
	return reg == REG_FP   ? COLUMN_FP
	       : reg == REG_BX ? COLUMN_BX
	       : reg == REG_SP ? COLUMN_SP
			       : COLUMN_IGNORED;
}

/* Runs one instruction, and returns how far it moves on. */
static uint64_t run(struct machine *machine, struct cursor *cursor)
{
	struct setter setter = { .bytes = cursor->next }, *setters = machine->state.setters;
	uint64_t operand;
	uint8_t opcode = decode(cursor, &operand);
	enum column column = column_of(machine->cie, operand);

	setter.size = cursor->next - setter.bytes;
	cursor->failed |= setter.size > MAX_INSTRUCTION_BYTES;

	switch (opcode) {
	case DW_CFA_advance_loc:
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		return operand * machine->cie->code_alignment;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_expression:
		setters[COLUMN_CFA] = setter;
		setters[COLUMN_CFA_REGISTER].size = setters[COLUMN_CFA_OFFSET].size = 0;
		break;
	case DW_CFA_def_cfa_register:
		setters[COLUMN_CFA_REGISTER] = setter;
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		setters[COLUMN_CFA_OFFSET] = setter;
		break;
	case DW_CFA_restore:
	case DW_CFA_restore_extended:
		setters[column] = machine->initial.setters[column];
		break;
	case DW_CFA_remember_state:
		cursor->failed |= machine->remembered_count == MAX_REMEMBERED_STATES;
		if (!cursor->failed)
			machine->remembered[machine->remembered_count++] = machine->state;
		break;
	case DW_CFA_restore_state:
		cursor->failed |= !machine->remembered_count;
		if (!cursor->failed)
			machine->state = machine->remembered[--machine->remembered_count];
		break;
	case DW_CFA_nop:
	case DW_CFA_GNU_args_size:
	case DW_CFA_AARCH64_negate_ra_state: /* a walk strips every return address anyway */
		break;
	default:
		setters[column] = setter;
	}
	return 0;
}

static void add_row(struct row_states *found, const struct machine *machine, uint64_t start,
		    uint64_t end)
{
	struct state_head head = { machine->cie->data_alignment, machine->cie->return_register };
	uint8_t state[sizeof(head) + COLUMN_COUNT * MAX_INSTRUCTION_BYTES];
	uint8_t *next = mempcpy(state, &head, sizeof(head));
	struct fde_row row = { .start = start, .end = end };

	if (end <= found->start)
		return;
	for (int column = 0; column < COLUMN_COUNT; column++) {
		const struct setter *setter = &machine->state.setters[column];

		if (setter->size)
			next = mempcpy(next, setter->bytes, setter->size);
	}
	if (found->states.count < found->max_states)
		row.state = intern_add(&found->states, state, next - state);
	else if (!intern_find(&found->states, state, next - state, &row.state))
		return;
	vector_push(&found->rows, row);
}

void row_states_add(struct row_states *found, const struct cie *cie, const struct fde *fde,
		    const uint8_t *instructions)
{
	struct cursor initial = { cie->instructions, cie->instructions + cie->instruction_bytes,
				  false };
	struct cursor cursor = { instructions, instructions + fde->instruction_bytes, false };
	uint64_t offset = fde->start, end = fde->start + fde->size;
	struct machine machine = { .cie = cie };

	while (initial.next < initial.end) {
		if (run(&machine, &initial) || initial.failed)
			return;
	}
	machine.initial = machine.state;

	while (offset < end && offset < found->end) {
		uint64_t distance =
			cursor.next < cursor.end ? run(&machine, &cursor) : end - offset;

		if (cursor.failed)
			return;
		if (distance > end - offset)
			distance = end - offset;
		if (distance)
			add_row(found, &machine, offset, offset + distance);
		offset += distance;
	}
}

void row_states_deinit(struct row_states *found)
{
	vector_deinit(&found->rows);
	intern_deinit(&found->states);
}
