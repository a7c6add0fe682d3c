#include "unwind/callees.h"

#include <sys/param.h>

#include "base/intern.h"
#include "unwind/text.h"

#define READ_BYTES 4096
#define READ_IN_INSTRUCTIONS 32
#define MAX_CALLEE_INSTRUCTIONS 8192
#define MAX_CHUNK_INSTRUCTIONS (16 * MAX_CALLEE_INSTRUCTIONS)

uint16_t callee_writes(int fd, uint64_t offset, int64_t *budget)
{
	auto_intern struct intern seen = INTERN_FIXED(uint64_t);
	auto_vector VECTOR(uint64_t) pending = { 0 };
	auto_text struct text text = { .fd = fd };
	uint16_t written = 0;

	vector_push(&pending, offset);
	while (pending.size) {
		uint32_t count = seen.count;

		offset = pending.items[--pending.size];
		if (intern_add(&seen, &offset, sizeof(offset)) < count)
			continue;
		if (--*budget < 0 || count == MAX_CALLEE_INSTRUCTIONS ||
		    offset >= FRAME_OFFSET_LIMIT)
			return X86_ALL_REGISTERS;
		if (offset < text.start || offset + X86_MAX_BYTES > text.end) {
			text_read(&text, offset, offset + READ_BYTES);
			*budget -= READ_IN_INSTRUCTIONS;
		}

		struct x86_instruction instruction = text_decode(&text, offset);
		enum x86_effect effect = instruction.effect;

		if (effect == X86_INVALID ||
		    (effect >= X86_INDIRECT_CALL && effect <= X86_JUMP_THROUGH_SLOT))
			return X86_ALL_REGISTERS;
		written |= instruction.written;
		offset += instruction.size;
		if (effect >= X86_CALL && effect <= X86_JUMP)
			vector_push(&pending, offset + instruction.number);
		if (effect < X86_JUMP)
			vector_push(&pending, offset);
	}
	return written;
}

uint16_t unfollowed_registers(const struct unwind_rule *rule)
{
	uint16_t needed = 0;

	if (rule->kind != RULE_REGISTER && rule->kind != RULE_DEREFERENCE)
		return 0;
	for (unsigned int reg = 0; reg < X86_REGISTERS; reg++) {
		unsigned int number = x86_dwarf_number(reg);

		if (number == rule->base || (rule->flags & RULE_INDEXED && number == rule->index))
			needed |= 1U << reg;
	}
	return needed & ~(1U << X86_SP | 1U << X86_BP | 1U << X86_BX);
}

struct call_site {
	uint64_t last_byte;
	struct unwind_rule rule;
};

void mark_surviving_registers(struct chunk *chunk, int fd)
{
	auto_vector VECTOR(struct call_site) sites = { 0 };
	auto_text struct text text = { .fd = fd };
	int64_t budget = MAX_CHUNK_INSTRUCTIONS;
	bool is_wanted = false;

	vector_for_each(rule, &chunk->rules)
		is_wanted |= unfollowed_registers(rule) != 0;
	if (!is_wanted)
		return;
	text_read(&text, chunk->start, chunk->end);
	for (size_t i = 0; i < chunk->rows.size; i++) {
		const struct chunk_row *row = &chunk->rows.items[i];
		struct unwind_rule rule = chunk->rules.items[row->rule];
		uint16_t needed = unfollowed_registers(&rule);
		uint64_t end = i + 1 < chunk->rows.size ? chunk->start + row[1].start : chunk->end;

		rule.flags |= RULE_REGISTERS_SURVIVE;
		for (uint64_t offset = chunk->start + row->start; needed && offset < end;) {
			struct x86_instruction instruction = text_decode(&text, offset);

			offset += instruction.size;
			if (instruction.effect == X86_CALL && offset <= end &&
			    !(callee_writes(fd, offset + instruction.number, &budget) & needed))
				vector_push(&sites, (struct call_site){ offset - 1, rule });
		}
	}
	vector_for_each(site, &sites)
		chunk_set_range(chunk, site->last_byte, site->last_byte + 1, site->rule);
}
