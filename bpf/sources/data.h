/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What lies at an address that a sample touched, or waited on. */
#pragma once

#include "labels.h"
#include "unwind/mappings.h"
#include "wait_kinds.h"

/* How far below its pointer a stack may be touched, and so grown. */
#define STACK_PROBE_BYTES (1 << 16)
#define MOST_STACK_BYTES (1ULL << 32)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct___heap {
	unsigned long start_brk, brk, start_stack;
};
#pragma clang attribute pop

static __always_inline bool may_hold_variables(const struct area *area)
{
	return area->file && (area->flags & (VM_WRITE | VM_SHARED)) == VM_WRITE;
}

/* 0 if the address belongs to the file in cpu->area, or to its .bss. */
static __always_inline enum data_place place_outside_files(struct cpu_state *cpu, __u64 address)
{
	struct mm_struct___heap *mm = (void *)cpu->mm;
	__u64 sp = cpu->unwind.saved[SAVED_SP], first_sp = BPF_CORE_READ(mm, start_stack);
	const struct area *area = &cpu->area;

	if (frame_is_kernel(address))
		return PLACE_KERNEL;
	if (!find_area(cpu, address))
		return PLACE_UNKNOWN;
	if (area->file)
		return 0;
	if (!area->flags)
		return first_sp - area->end < MOST_STACK_BYTES && address + STACK_PROBE_BYTES >= sp
			       ? PLACE_STACK
			       : PLACE_UNMAPPED;
	if (sp - area->start < area->end - area->start ||
	    first_sp - area->start < area->end - area->start)
		return PLACE_STACK;
	if (address >= BPF_CORE_READ(mm, start_brk) && address < BPF_CORE_READ(mm, brk))
		return PLACE_HEAP;
	return find_area(cpu, area->start - 1) && may_hold_variables(area) ? 0 : PLACE_ANONYMOUS;
}

GLOBAL int label_place(struct cpu_state *cpu, __u64 key, __u64 address)
{
	if (!cpu || !(settings.tracks_blocked || settings.probes.with_data))
		return 0;

	__u64 place = place_outside_files(cpu, address);

	if (!place) {
		__u64 offset = cpu->area.offset + address - cpu->area.start;
		bool is_beyond = address >= cpu->area.end;

		if (!may_hold_variables(&cpu->area) || offset >= FRAME_OFFSET_LIMIT)
			offset = 0;

		/* A file of data must not be taken for the one that holds the walk's interpreter.
		 */
		struct address_space *space = &cpu->spaces[masked(cpu->space, SPACES)];
		struct runtime_binding runtime = space->runtime;
		__u32 file = number_file(cpu);

		space->runtime = runtime;
		place = file ? file_frame(file, offset) | (is_beyond ? PLACE_AFTER_FILE : 0)
			     : PLACE_UNKNOWN;
	}
	return label_number(cpu, key, place);
}

/* Without a call graph there has been no walk to find these. */
static __always_inline void label_address(struct cpu_state *cpu, struct task_struct *task,
					  enum label_key key, __u64 address)
{
	cpu->mm = (__u64)task->mm;
	bpf_probe_read_kernel(&cpu->unwind.saved[SAVED_SP], 8,
			      (const __u64 *)bpf_task_pt_regs(task) + SAVED_SP);
	label_place(cpu, key, address);
}

static __always_inline void label_lock(struct cpu_state *cpu, struct task_struct *task,
				       __u64 address)
{
	label_number(cpu, KEY_LOCK, address);
	label_address(cpu, task, KEY_LOCK_PLACE, address);
}

/* The source left the address, as only the walker has the code to look it up. */
static __always_inline void label_data(struct cpu_state *cpu, struct task_struct *task)
{
	if (!settings.probes.with_data || !cpu->hit.subject)
		return;
	label_address(cpu, task, KEY_DATA, cpu->hit.subject);
	cpu->hit.subject = 0;
}
