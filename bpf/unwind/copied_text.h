/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * To get its code onto huge pages, a program moves a copy over the original. That belongs to no
 * file, but the file's other segments are still on either side of it.
 */
#pragma once

#include "unwind/areas.h"

#define ELF_MAGIC 0x464c457f
#define ELF_LOAD 1
#define ELF_EXECUTABLE 1
#define MAX_ELF_SEGMENTS 32
#define MAX_AREAS_BEFORE_TEXT 4

/* An origin is the address that the start of the file would have, going by one of its mappings. */
struct text_search {
	struct area copy;
	__u64 file, next_origin; /* of the mapping after the copy */
	__u64 header;		 /* where the ELF header should be */
	__u64 origin;		 /* the copy's, or 0 */
	__u64 bias;
	bool has_bias, fits_next;
	struct {
		__u32 magic, unused_1[7];
		__u64 segments, unused_2[2];
		__u16 segment_count;
	} elf;
	struct {
		__u32 type, flags;
		__u64 offset, address, unused[2], size, alignment;
	} segment;
};

/* No path is being read meanwhile. */
static __always_inline struct text_search *text_search_of(struct cpu_state *cpu)
{
	_Static_assert(sizeof(struct text_search) <= sizeof(cpu->path), "it is kept there");
	return (void *)&cpu->path;
}

static __always_inline bool has_no_file(const struct area *area)
{
	return !area->file || area->flags & VM_HUGETLB;
}

static long read_segment(__u32 index, struct cpu_state **context)
{
	struct text_search *search = text_search_of(*context);

	if (index >= search->elf.segment_count || !settings.may_read_user ||
	    bpf_probe_read_user(&search->segment, sizeof(search->segment),
				(void *)(search->header + search->elf.segments +
					 index * sizeof(search->segment))))
		return true;
	if (search->segment.type != ELF_LOAD)
		return false;
	if (!search->has_bias)
		search->bias = search->header + search->segment.offset - search->segment.address;
	search->has_bias = true;

	__u64 start = search->bias + search->segment.address,
	      origin = start - search->segment.offset;

	search->fits_next |= origin == search->next_origin;
	if (search->segment.flags & ELF_EXECUTABLE && start < search->copy.end &&
	    search->copy.start < start + search->segment.size)
		search->origin = origin;
	return false;
}

/* Returns whether that settles the origin. Otherwise it is for the program headers to say. */
static __always_inline bool look_before_copy(struct cpu_state *cpu, struct text_search *search,
					     bool touches_next)
{
	const struct area *area = &cpu->area;

	search->header = cpu->area.start = search->copy.start;
	for (int i = 0; i < MAX_AREAS_BEFORE_TEXT && find_area(cpu, area->start - 1); i++) {
		if (area->flags && area->file != search->file)
			break;
		if (area->flags && !i && touches_next &&
		    area->start - area->offset == search->next_origin) {
			search->origin = search->next_origin;
			return true;
		}
		if (area->flags && !area->offset) {
			search->header = area->start;
			break;
		}
	}
	return false;
}

/* If cpu->area is such a copy, makes it a mapping of the file. */
GLOBAL int find_copied_text(struct cpu_state *cpu)
{
	if (!cpu)
		return 0;

	struct text_search *search = text_search_of(cpu);
	struct cpu_state *context = cpu;
	struct area *area = &cpu->area;

	search->copy = *area;
	search->origin = search->has_bias = search->fits_next = 0;
	if (find_area(cpu, area->end) && (area->flags || find_area(cpu, area->end)) &&
	    !has_no_file(area) && !(area->flags & VM_SHARED)) {
		search->file = area->file;
		search->next_origin = area->start - area->offset;
		search->fits_next = look_before_copy(cpu, search, area->start == search->copy.end);
		if (!search->fits_next && settings.may_read_user &&
		    !bpf_probe_read_user(&search->elf, sizeof(search->elf),
					 (void *)search->header) &&
		    search->elf.magic == ELF_MAGIC)
			bpf_loop(MAX_ELF_SEGMENTS, read_segment, &context, 0);
	}
	*area = search->copy;
	if (search->fits_next && search->origin && search->origin <= area->start) {
		area->file = search->file;
		area->offset = area->start - search->origin;
		area->flags = VM_EXEC;
	}
	return 0;
}
