/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the walker of any interpreter needs: reading its memory, and adding its frames. */
#pragma once

#include "unwind/walk.h"

/* `remote_task` is the task when it is not the current one, and otherwise a constant NULL. */
static __always_inline bool script_read(void *to, __u32 size, __u64 address,
					struct task_struct *remote_task)
{
	if (remote_task)
		return !bpf_copy_from_user_task(to, size, (void *)address, remote_task, 0);
	return !bpf_probe_read_user(to, size, (void *)address);
}

/* 0 if it cannot be read. */
static __always_inline __u64 script_read_word(__u64 address, struct task_struct *remote_task)
{
	__u64 word = 0;

	script_read(&word, sizeof(word), address, remote_task);
	return word;
}

/* Two words are always left, for a frame's anchor and for the cut. */
static __always_inline bool script_has_room(const struct cpu_state *cpu)
{
	return cpu->depth + 3 <= MAX_FRAMES && cpu->runtime.frames_left;
}

static __always_inline void script_push(struct cpu_state *cpu, enum script_word kind, __u64 value)
{
	*frame_slot(cpu, cpu->depth++) = script_word(kind, value);
	cpu->runtime_depth++;
}

static long pass_native_frame(__u32 step __attribute__((unused)), struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	__u64 index = cpu->runtime.native;

	if (index + 1 >= cpu->depth - cpu->runtime_depth)
		return true;
	/* The bound comes last: Linux 6.12's verifier forgets it at the comparison above. */
	opaque(index);
	if (index >= MAX_FRAMES)
		return true;
	if (cpu->runtime.anchor >= cpu->stack_pointers[index] &&
	    cpu->runtime.anchor < cpu->stack_pointers[index + 1])
		return true;
	cpu->runtime.native++;
	return false;
}

/* Ends a group: the interpreter's native frame that runs it holds this address. */
GLOBAL int script_push_anchor(struct cpu_state *cpu, __u64 address)
{
	struct cpu_state *context = cpu;

	if (!cpu)
		return 0;
	cpu->runtime.anchor = address;
	bpf_loop(MAX_USER_FRAMES, pass_native_frame, &context, 0);

	__u64 natives = cpu->depth - cpu->runtime_depth;

	if (cpu->runtime.native + 1 < natives)
		script_push(cpu, SCRIPT_ANCHOR, cpu->runtime.native - cpu->first);
	else if (cpu->end == WALK_RULES_NOT_LOADED)
		script_push(cpu, SCRIPT_ANCHOR_ADDRESS, address);
	else
		script_push(cpu, SCRIPT_ANCHOR, natives - cpu->first);
	return 0;
}

/*
 * Copies the parts that cpu->runtime.code describes. Each buffer gets its own copy, so that nothing
 * depends on the process, or the code, lasting until the drain.
 */
static __always_inline int script_store_code(struct cpu_state *cpu, struct task_struct *remote_task)
{
	struct code_record *code = &cpu->runtime.code;
	__u32 size = sizeof(*code);

#pragma unroll
	for (int part = 0; part < CODE_PARTS; part++)
		size += code->sizes[part];

	int position = buffer_reserve(cpu, RECORD_CODE, (size + 7) & ~7);
	struct code_record *record = buffer_at(cpu, position);

	if (!record) {
		cpu->out_of_room = true;
		return NO_ROOM;
	}
	code->header = record->header;
	*record = *code;

	char *to = record->parts;

#pragma unroll
	for (int part = 0; part < CODE_PARTS; part++) {
		__u64 bytes = masked(code->sizes[part], CODE_PART_BYTES);

		if (!script_read(to, bytes, cpu->runtime.part_addresses[part], remote_task))
			return NO_ROOM;
		to += bytes;
	}
	return position;
}
