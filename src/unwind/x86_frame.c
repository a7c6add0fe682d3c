#include "unwind/x86_frame.h"

#include <stdlib.h>

#include "base/alloc.h"

#define MAX_HEIGHT (HEIGHT_REALIGNED / 4)

static const uint8_t preserved_registers[] = { X86_BP, X86_BX };

struct x86_frame x86_frame_at_entry(void)
{
	struct x86_frame frame = {
		.preserved = { { HEIGHT_UNKNOWN, true }, { HEIGHT_UNKNOWN, true } },
		.pointer_slot = HEIGHT_UNKNOWN,
		.pointer = HEIGHT_UNKNOWN,
	};

	for (size_t i = 0; i < ARRAY_SIZE(frame.heights); i++)
		frame.heights[i] = i == X86_SP ? HEIGHT_AT_ENTRY : HEIGHT_UNKNOWN;
	return frame;
}

/* Of the address that lies so many bytes above. */
static int32_t height_above(int32_t height, int64_t bytes)
{
	int64_t origin = height_is_known(height) ? 0 : HEIGHT_REALIGNED;

	if (height == HEIGHT_UNKNOWN || llabs(height - bytes - origin) >= MAX_HEIGHT)
		return HEIGHT_UNKNOWN;
	return (int32_t)(height - bytes);
}

static void forget_slots(struct x86_frame *frame, int32_t from, int32_t to)
{
	for (size_t i = 0; i < ARRAY_SIZE(frame->preserved); i++) {
		if (frame->preserved[i].slot >= from && frame->preserved[i].slot <= to)
			frame->preserved[i].slot = HEIGHT_UNKNOWN;
	}
	if (frame->pointer_slot >= from && frame->pointer_slot <= to)
		frame->pointer_slot = frame->pointer = HEIGHT_UNKNOWN;
}

/* The stack pointer is something new, which later heights count from. */
static void realign(struct x86_frame *frame)
{
	for (int i = 0; i < X86_REGISTERS; i++) {
		if (!height_is_known(frame->heights[i]))
			frame->heights[i] = HEIGHT_UNKNOWN;
	}
	forget_slots(frame, HEIGHT_REALIGNED / 2, INT32_MAX);
	frame->heights[X86_SP] = HEIGHT_REALIGNED;
}

static void assign(struct x86_frame *frame, unsigned int reg, int32_t height)
{
	int32_t before = frame->heights[reg];

	if (reg == X86_NO_REGISTER)
		return;
	frame->heights[reg] = height;
	for (size_t i = 0; i < ARRAY_SIZE(frame->preserved); i++)
		frame->preserved[i].is_in_register &= reg != preserved_registers[i];
	if (reg == X86_SP && height == HEIGHT_UNKNOWN)
		realign(frame);
	else if (reg == X86_SP && height < before && height_is_known(before))
		forget_slots(frame, height + 1, before);
}

static void store(struct x86_frame *frame, int32_t slot, unsigned int reg)
{
	if (slot == HEIGHT_UNKNOWN)
		return;
	forget_slots(frame, slot, slot);
	for (size_t i = 0; i < ARRAY_SIZE(frame->preserved); i++) {
		if (reg == preserved_registers[i] && frame->preserved[i].is_in_register &&
		    frame->preserved[i].slot == HEIGHT_UNKNOWN)
			frame->preserved[i].slot = slot;
	}
	/* Before the stack is aligned, such a word is only some variable's address. */
	if (!height_is_known(slot) && height_is_known(frame->heights[reg]) &&
	    frame->pointer_slot == HEIGHT_UNKNOWN) {
		frame->pointer_slot = slot;
		frame->pointer = frame->heights[reg];
	}
}

static void load(struct x86_frame *frame, int32_t slot, unsigned int reg)
{
	assign(frame, reg, slot == frame->pointer_slot ? frame->pointer : HEIGHT_UNKNOWN);
	for (size_t i = 0; i < ARRAY_SIZE(frame->preserved); i++) {
		if (reg == preserved_registers[i] && slot != HEIGHT_UNKNOWN &&
		    slot == frame->preserved[i].slot)
			frame->preserved[i].is_in_register = true;
	}
}

static void pop(struct x86_frame *frame, unsigned int reg)
{
	int32_t slot = frame->heights[X86_SP];

	load(frame, slot, reg);
	if (reg != X86_SP)
		assign(frame, X86_SP, height_above(slot, 8));
}

void x86_frame_step(struct x86_frame *frame, const struct x86_instruction *instruction)
{
	int32_t *heights = frame->heights;
	int32_t operand = height_above(heights[instruction->base], instruction->number);

	switch (instruction->effect) {
	case X86_PUSH:
		store(frame, height_above(heights[X86_SP], -8), instruction->reg);
		assign(frame, X86_SP, height_above(heights[X86_SP], -8));
		break;
	case X86_POP:
		pop(frame, instruction->reg);
		break;
	case X86_LEAVE:
		assign(frame, X86_SP, heights[X86_BP]);
		pop(frame, X86_BP);
		break;
	case X86_SUM:
		assign(frame, instruction->reg, operand);
		break;
	case X86_STORE:
		store(frame, operand, instruction->reg);
		break;
	case X86_LOAD:
		load(frame, operand, instruction->reg);
		break;
	default:
		for (unsigned int left = instruction->written; left; left &= left - 1)
			assign(frame, __builtin_ctz(left), HEIGHT_UNKNOWN);
	}
}

static bool keep_if_equal(int32_t *value, int32_t other, int32_t otherwise)
{
	bool changes = *value != other && *value != otherwise;

	if (changes)
		*value = otherwise;
	return changes;
}

bool x86_frame_merge(struct x86_frame *frame, const struct x86_frame *other)
{
	bool is_less = false;

	for (int i = 0; i < X86_REGISTERS; i++)
		is_less |= keep_if_equal(&frame->heights[i], other->heights[i], HEIGHT_UNKNOWN);
	for (size_t i = 0; i < ARRAY_SIZE(frame->preserved); i++) {
		is_less |= keep_if_equal(&frame->preserved[i].slot, other->preserved[i].slot,
					 HEIGHT_UNKNOWN);
		is_less |= keep_if_equal(&frame->preserved[i].is_in_register,
					 other->preserved[i].is_in_register, false);
	}
	if (frame->pointer_slot != HEIGHT_UNKNOWN &&
	    (frame->pointer_slot != other->pointer_slot || frame->pointer != other->pointer)) {
		frame->pointer_slot = frame->pointer = HEIGHT_UNKNOWN;
		is_less = true;
	}
	return is_less;
}

bool x86_frame_has_frame_pointer(const struct x86_frame *frame)
{
	return frame->heights[X86_BP] == 16 && frame->preserved[0].slot == 16;
}

bool x86_frame_has_lost_register(const struct x86_frame *frame)
{
	for (size_t i = 0; i < ARRAY_SIZE(frame->preserved); i++) {
		if (!frame->preserved[i].is_in_register &&
		    frame->preserved[i].slot == HEIGHT_UNKNOWN)
			return true;
	}
	return false;
}

static struct unwind_rule from_register(const struct x86_frame *frame, unsigned int reg)
{
	return (struct unwind_rule){ .kind = RULE_REGISTER,
				     .base = x86_dwarf_number(reg),
				     .cfa_offset = frame->heights[reg] };
}

/* Of the ways to the CFA, one that serves a caller's frame too. */
static struct unwind_rule find_cfa(const struct x86_frame *frame)
{
	const int32_t *heights = frame->heights;

	if (height_is_known(heights[X86_SP]) && !x86_frame_has_frame_pointer(frame))
		return from_register(frame, X86_SP);
	for (size_t i = 0; i < ARRAY_SIZE(preserved_registers); i++) {
		if (height_is_known(heights[preserved_registers[i]]))
			return from_register(frame, preserved_registers[i]);
	}
	if (heights[X86_SP] != HEIGHT_UNKNOWN && frame->pointer == (int16_t)frame->pointer)
		return (struct unwind_rule){ .kind = RULE_DEREFERENCE,
					     .base = x86_dwarf_number(X86_SP),
					     .cfa_offset = heights[X86_SP] - frame->pointer_slot,
					     .addend = (int16_t)frame->pointer };
	for (int reg = X86_REGISTERS; reg--;) {
		if (height_is_known(heights[reg]))
			return from_register(frame, reg);
	}
	return (struct unwind_rule){ .kind = RULE_NONE };
}

/* Returns whether the register is lost. */
static bool find_preserved(const struct x86_frame *frame, int index, __s16 *slot)
{
	int32_t height = frame->preserved[index].slot;

	if (frame->preserved[index].is_in_register)
		return false;
	if (height <= 0 || height % 8 || height / 8 > INT16_MAX)
		return true;
	*slot = (int16_t)(-height / 8);
	return false;
}

struct unwind_rule x86_frame_rule(const struct x86_frame *frame)
{
	struct unwind_rule rule = find_cfa(frame);

	if (rule.kind == RULE_NONE)
		return rule;
	rule.ra_slot = -1;
	rule.flags = (find_preserved(frame, 0, &rule.fp_slot) ? RULE_FP_LOST : 0) |
		     (find_preserved(frame, 1, &rule.bx_slot) ? RULE_BX_LOST : 0);
	if (rule.kind == RULE_REGISTER && !rule.flags && rule.cfa_offset > 0 &&
	    (rule.base == REG_SP || rule.base == REG_FP))
		rule.kind = rule.base == REG_SP ? RULE_SP : RULE_FP;
	return rule;
}
