/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From an address to a frame. */
#pragma once

#include "unwind/copied_text.h"
#include "unwind/files.h"
#include "unwind/uprobes.h"

/* Sets cpu->mapping to the code in cpu->area. Returns false if its file cannot be numbered. */
GLOBAL int describe_code(struct cpu_state *cpu)
{
	if (!cpu)
		return false;

	struct mm_struct *mm = (void *)cpu->mm;
	const struct area *area = &cpu->area;
	__u64 bias = FRAME_ANONYMOUS;

	/* Code that can be written to need not be what its file holds. */
	if (area->file && !(area->flags & (VM_WRITE | VM_SHARED)) &&
	    area->offset < FRAME_OFFSET_LIMIT &&
	    area->end - area->start < FRAME_OFFSET_LIMIT - area->offset) {
		__u32 file = number_file(cpu);

		if (!file)
			return false;
		bias = file_frame(file, area->offset) - area->start;
	} else if (!cpu->is_32_bit && area->start == (__u64)BPF_CORE_READ(mm, context.vdso) &&
		   !area->file && !(area->flags & VM_WRITE)) {
		bias = file_frame(FILE_VDSO, 0) - area->start;
	}
	cpu->mapping = (struct code_mapping){ area->start, area->end, bias };
	return true;
}

static __always_inline bool describe_area(struct cpu_state *cpu)
{
	if (has_no_file(&cpu->area) && !(cpu->area.flags & VM_WRITE) && !cpu->is_32_bit)
		find_copied_text(cpu);
	return describe_code(cpu);
}

/* Changes with every change to the mappings. 0 while one is under way, and always before 6.4. */
static __always_inline __u64 mappings_version(struct mm_struct *mm)
{
	struct mm_struct___6_4 *older = (void *)mm;
	__u32 sequence;

	if (bpf_core_field_exists(mm->mm_lock_seq.sequence))
		sequence = mm->mm_lock_seq.sequence;
	else if (bpf_core_field_exists(older->mm_lock_seq))
		sequence = older->mm_lock_seq;
	else
		return 0;
	/* A real-time kernel's lock has no such count. */
	if (!bpf_core_field_exists(mm->mmap_lock.count) ||
	    mm->mmap_lock.count.counter & RWSEM_WRITER_LOCKED)
		return 0;
	return (control.files_changed + 1) << 32 | sequence;
}

/* An mm's memory is soon reused, and its sequence restarts, so they alone do not identify it. */
static __always_inline void enter_address_space(struct cpu_state *cpu, struct task_struct *task)
{
	struct mm_struct *mm = task->mm;
	__u64 version = mappings_version(mm), start_time = task->group_leader->start_time;

	cpu->mm = (__u64)mm;
	if (cpu->space != (__u32)task->tgid)
		cpu->last.reusable = 0;
	cpu->space = task->tgid;
	cpu->mapping.start = cpu->mapping.end = 0;

	struct address_space *space = &cpu->spaces[masked(cpu->space, SPACES)];

	if (space->mm != cpu->mm || space->start_time != start_time ||
	    space->exec_id != task->self_exec_id) {
		space->mm = cpu->mm;
		space->start_time = start_time;
		space->exec_id = task->self_exec_id;
		space->runtime.kind = 0;
		space->count = space->is_scanned = 0;
	} else if (version && space->version == version) {
		return;
	}
	space->version = version;
	space->current = cpu->last.reusable = 0;
}

static __always_inline enum walk_end enter_mapping(struct cpu_state *cpu,
						   const struct address_space *space)
{
	if (space->runtime.loop - cpu->mapping.start < cpu->mapping.end - cpu->mapping.start)
		cpu->met_runtime = true;
	return WALK_GOES_ON;
}

/* Where a mapping with the address is or was remembered; else SPACE_MAPPINGS. */
GLOBAL int remembered_slot(struct address_space *space, __u64 address)
{
	for (__u32 i = 0; space && i < SPACE_MAPPINGS && i < space->count; i++) {
		const struct code_mapping *known = &space->mappings[i];

		if (address - known->start < known->end - known->start)
			return i;
	}
	return SPACE_MAPPINGS;
}

/* Sets cpu->mapping to the one in the slot, if that is sure to be there still. */
static __always_inline bool recall_mapping(struct cpu_state *cpu, const struct address_space *space,
					   __u64 slot)
{
	if (!((__u64)space->current >> slot & 1))
		return false;
	cpu->mapping = space->mappings[masked(slot, SPACE_MAPPINGS)];
	return true;
}

static __always_inline void remember_mapping(const struct cpu_state *cpu,
					     struct address_space *space, __u64 slot)
{
	slot = masked(slot < SPACE_MAPPINGS ? slot : space->count++, SPACE_MAPPINGS);
	space->mappings[slot] = cpu->mapping;
	space->current |= 1U << slot;
}

/* Sets cpu->mapping to the code that holds the address, or says why the walk ends there. */
GLOBAL int find_mapping(struct cpu_state *cpu, __u64 address)
{
	if (!cpu)
		return WALK_BAD_RETURN_ADDRESS;

	struct address_space *space = &cpu->spaces[masked(cpu->space, SPACES)];
	__u32 slot = remembered_slot(space, address);
	bool found = false;

	if (recall_mapping(cpu, space, slot))
		return enter_mapping(cpu, space);
	for (int attempt = 0; attempt < 2 && !found; attempt++)
		found = find_area(cpu, address) && cpu->area.flags & VM_EXEC;
	if (!found)
		return WALK_BAD_RETURN_ADDRESS;
	if (!describe_area(cpu))
		return WALK_TOO_MANY_FILES;
	remember_mapping(cpu, space, slot);
	return enter_mapping(cpu, space);
}

static __always_inline __u64 frame_at(struct cpu_state *cpu, __u64 address)
{
	return find_mapping(cpu, address) ? FRAME_UNKNOWN : address + cpu->mapping.bias;
}
