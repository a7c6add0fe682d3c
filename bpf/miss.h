/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Handing a sample that met code without rules to the loader, which finishes the walk. */
#pragma once

#include "walk.h"

/* A budget for each CPU keeps a storm of new code from costing more than a few percent. */
#define MISS_BURST_BYTES (16 << 20)
#define MISS_NS_PER_BYTE 32

static __always_inline bool afford_miss(struct cpu_state *cpu, __u64 size)
{
	__u64 now = bpf_ktime_get_ns();

	cpu->miss_budget += (now - cpu->miss_budget_time_ns) / MISS_NS_PER_BYTE;
	cpu->miss_budget_time_ns = now;
	if (cpu->miss_budget > MISS_BURST_BYTES)
		cpu->miss_budget = MISS_BURST_BYTES;
	/* The last quarter of the buffer is kept for counts. */
	if (size > cpu->miss_budget || *buffer_claimed(cpu) + size > settings.buffer_bytes / 4 * 3)
		return false;
	cpu->miss_budget -= size;
	return true;
}

static __always_inline void remember_range(struct miss_scan *scan, __u64 start, __u64 end)
{
	__u64 index = masked(scan->range_count++, MISS_RANGES);

	scan->ranges[index].start = start;
	scan->ranges[index].size = end - start;
}

GLOBAL int is_in_known_range(const struct miss_scan *scan, __u64 address)
{
	for (__u64 i = 0; scan && i < MISS_RANGES && i < scan->range_count; i++) {
		if (address - scan->ranges[i].start < scan->ranges[i].size)
			return true;
	}
	return false;
}

/* Any word may be a return address, so the loader gets every code mapping that one points into. */
GLOBAL int add_mapping_of(struct cpu_state *cpu, __u64 word)
{
	__u64 address = strip_authentication(word);

	if (!cpu || address < SMALLEST_PAGE || address >> 56 ||
	    cpu->scan.range_count >= MISS_RANGES || is_in_known_range(&cpu->scan, address) ||
	    !find_area(cpu, address))
		return 0;
	remember_range(&cpu->scan, cpu->area.start, cpu->area.end);
	if (!(cpu->area.flags & VM_EXEC) || !describe_area(cpu))
		return 0;

	struct miss_record *miss = buffer_at(cpu, cpu->scan.position);

	if (miss && miss->mapping_count < MISS_MAPPINGS)
		miss->mappings[masked(miss->mapping_count++, MISS_MAPPINGS)] = cpu->mapping;
	return 0;
}

static long scan_word(__u32 index, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	const __u64 *word = buffer_at(cpu, cpu->scan.words_at + 8ULL * index);

	if (word && *word >= SMALLEST_PAGE)
		add_mapping_of(cpu, *word);
	return 0;
}

/* Page by page, since a large frame may hold pages that were never touched. Those stay zero. */
GLOBAL int copy_stack_page(struct cpu_state *cpu, __u64 position, __u64 address, __u64 end)
{
	__u64 size = SMALLEST_PAGE - address % SMALLEST_PAGE;
	void *to = cpu ? buffer_at(cpu, position) : NULL;

	if (size > end - address)
		size = end - address;
	if (to && settings.may_read_user)
		bpf_probe_read_user(to, masked(size, 2 * SMALLEST_PAGE), (void *)address);
	return size;
}

/* The copy starts here, so registers that inner frames saved are read now. */
GLOBAL int recover_saved_registers(struct cpu_state *cpu)
{
	if (!cpu)
		return 0;
	unwind_recover(&cpu->stack, &cpu->unwind.fp, &cpu->unwind.fp_at);
	unwind_recover(&cpu->stack, &cpu->unwind.bx, &cpu->unwind.bx_at);
	return 0;
}

/* Writes all but the stack and the mappings. Returns false if there is no room or budget. */
GLOBAL int start_miss(struct cpu_state *cpu)
{
	if (!cpu || !find_area(cpu, cpu->unwind.sp) || !cpu->area.flags)
		return false;

	__u64 sp = cpu->unwind.sp & ~7ULL, end = cpu->area.end;
	__u64 start = sp - cpu->area.start < RED_ZONE ? cpu->area.start : sp - RED_ZONE;

	/* Above that are only the arguments and the environment. */
	if (cpu->unwind.initial_sp - sp < end - sp)
		end = cpu->unwind.initial_sp & ~7ULL;
	if (end - start > MISS_STACK_BYTES)
		end = start + MISS_STACK_BYTES;

	__u64 depth = cpu->depth - cpu->first;
	__u64 size = sizeof(struct miss_record) + 8 * depth + end - start;

	if (!afford_miss(cpu, size))
		return false;
	cpu->scan.position = buffer_reserve(cpu, RECORD_MISS, size);

	struct miss_record *miss = buffer_at(cpu, cpu->scan.position);

	opaque(depth);
	if (!miss || depth > MAX_FRAMES)
		return false;
	recover_saved_registers(cpu);
	miss->key = cpu->key;
	miss->period = cpu->period;
	miss->stack_start = start;
	miss->stack_bytes = end - start;
	miss->depth = depth;
	miss->user_depth = cpu->depth - cpu->script_depth - 1 - cpu->first_user;
	miss->kernel_cut = cpu->kernel_cut;
	bpf_probe_read_kernel(&miss->state, sizeof(miss->state), &cpu->unwind);
	bpf_probe_read_kernel(miss->words, 8 * depth, frame_slot(cpu, cpu->first));

	cpu->scan.words_at = cpu->scan.position + sizeof(*miss) + 8 * depth;
	cpu->scan.stack_start = start;
	cpu->scan.stack_end = end;
	cpu->scan.range_count = 0;
	remember_range(&cpu->scan, cpu->area.start, cpu->area.end);
	return true;
}

GLOBAL int copy_stack(struct cpu_state *cpu)
{
	if (!cpu)
		return 0;

	__u64 address = cpu->scan.stack_start;

	for (int i = 0; i <= MISS_STACK_BYTES / SMALLEST_PAGE && address < cpu->scan.stack_end; i++)
		address +=
			copy_stack_page(cpu, cpu->scan.words_at + address - cpu->scan.stack_start,
					address, cpu->scan.stack_end);

	add_mapping_of(cpu, cpu->unwind.pc);
	/* A function that has made no call may hold its return address in a register. */
	for (int i = 0; i < SAVED_WORDS && cpu->unwind.interrupted; i++)
		add_mapping_of(cpu, cpu->unwind.saved[i]);
	return 0;
}

static __always_inline void ask_for_chunk(struct cpu_state *cpu)
{
	__u64 frame = *frame_slot(cpu, cpu->depth - cpu->script_depth - 1);

	if (cpu->last_chunk_asked == chunk_of(frame))
		return;

	struct chunk_record *request =
		buffer_at(cpu, buffer_reserve(cpu, RECORD_CHUNK, sizeof(*request)));

	if (request) {
		request->frame = frame;
		cpu->last_chunk_asked = chunk_of(frame);
	}
}

/* Returns false if the sample must be counted as it is, truncated. */
static __always_inline bool hand_over_miss(struct cpu_state *cpu)
{
	struct cpu_state *context = cpu;
	bool handed_over = start_miss(cpu);

	if (handed_over) {
		copy_stack(cpu);
		bpf_loop((cpu->scan.stack_end - cpu->scan.stack_start) / 8, scan_word, &context, 0);
	} else {
		ask_for_chunk(cpu);
	}
	ring_doorbell(cpu);
	return handed_over;
}
