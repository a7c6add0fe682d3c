/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What is mapped at an address. bpf_find_vma() needs a lock that a sample often cannot have, so
 * this reads the maple tree of mappings without one, and checks what it finds.
 */
#pragma once

#include "buffer.h"

/* The index of the slot that holds the address, in the node that was just read. */
GLOBAL int maple_slot(struct cpu_state *cpu, __u64 address, __u64 pivots)
{
	__u64 slot = 0;

	if (!cpu)
		return 0;
	for (; slot < MAPLE_RANGE_PIVOTS && slot < pivots; slot++) {
		__u64 last = cpu->maple_node[1 + slot];

		/* An unset pivot ends the node. */
		if (slot && !last)
			break;
		if (address <= last) {
			cpu->area.end = last + 1 ?: last;
			break;
		}
		cpu->area.start = last + 1;
	}
	return slot;
}

/* Fills in cpu->area. Returns false if the tree changed under us. */
GLOBAL int find_area(struct cpu_state *cpu, __u64 address)
{
	if (!cpu)
		return false;

	struct mm_struct *mm = (void *)cpu->mm;
	__u64 entry = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root), type = 0;

	cpu->area = (struct area){ .end = -1ULL };
	for (int level = 0; level < MAPLE_MAX_HEIGHT && type != MAPLE_LEAF_64; level++) {
		type = entry >> 3 & 15;

		__u64 pivots = type == MAPLE_ARANGE_64 ? MAPLE_ARANGE_PIVOTS : MAPLE_RANGE_PIVOTS;

		if (bpf_probe_read_kernel(cpu->maple_node, sizeof(cpu->maple_node),
					  (void *)(entry & ~255ULL)))
			return false;
		entry = cpu->maple_node[masked(1 + pivots + maple_slot(cpu, address, pivots),
					       MAPLE_NODE_WORDS)];
	}
	if (!entry)
		return type == MAPLE_LEAF_64;

	struct vm_area_struct *vma = (void *)entry;

	cpu->area.start = BPF_CORE_READ(vma, vm_start);
	cpu->area.end = BPF_CORE_READ(vma, vm_end);
	cpu->area.flags = BPF_CORE_READ(vma, vm_flags);
	cpu->area.offset = BPF_CORE_READ(vma, vm_pgoff) << settings.page_shift;
	cpu->area.file = (__u64)BPF_CORE_READ(vma, vm_file);
	return BPF_CORE_READ(vma, vm_mm) == mm && cpu->area.start <= address &&
	       address < cpu->area.end;
}
