/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Handing a sample that met code without rules to the loader, which finishes the walk. */
#pragma once

#include "unwind/walk.h"

/* A budget for each CPU keeps a storm of new code from costing more than a few percent. */
#define MISS_BURST_BYTES (16 << 20)
#define MISS_NS_PER_BYTE 32

#define SCAN_BATCH 8

/* With AMX's or SVE's registers it takes about 11 KiB. */
#define LARGEST_SIGNAL_FRAME 16384

#define SMALLEST_GO_STACK 2048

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

static __always_inline __u64 copied_bytes(const struct miss_scan *scan)
{
	return scan->stack.size + scan->interrupted.size;
}

static __always_inline void remember_range(struct miss_scan *scan, __u64 start, __u64 end)
{
	__u64 index = masked(scan->range_count++, MISS_RANGES);

	scan->ranges[index].start = start;
	scan->ranges[index].size = end - start;
}

GLOBAL int is_in_known_range(struct miss_scan *scan, __u64 address)
{
	for (__u64 i = 0; scan && i < MISS_RANGES && i < scan->range_count; i++) {
		if (address - scan->ranges[i].start < scan->ranges[i].size) {
			scan->last_range = scan->ranges[i];
			return true;
		}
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

/*
 * Nearly all are small numbers, or point into the stack or the same heap as the one before. This
 * is no global function, since calls below it reach the eight levels that older kernels allow.
 */
static long scan_words(__u32 batch, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	const struct miss_scan *scan = &cpu->scan;
	__s64 first = (__s64)batch * SCAN_BATCH, last = copied_bytes(scan) / 8 - SCAN_BATCH;
	/* The last batch overlaps the one before, so as not to reach past the copy. */
	const __u64 *words = buffer_at(cpu, scan->words_at + 8 * (last < first ? last : first));

	for (int i = 0; words && i < SCAN_BATCH; i++) {
		__u64 word = words[i];

		if (word >= SMALLEST_PAGE && word - scan->stack.start >= scan->stack.size &&
		    word - scan->last_range.start >= scan->last_range.size)
			add_mapping_of(cpu, word);
	}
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

/*
 * A goroutine's stack is a few KiB of the heap. Go keeps a register pointing at its bounds, which
 * are a power of two apart. Returns 0 if the register holds anything else.
 */
GLOBAL __u64 goroutine_stack_end(struct cpu_state *cpu, __u64 sp)
{
	struct {
		__u64 start, end;
	} stack;

	if (!cpu || !settings.may_read_user ||
	    bpf_probe_read_user(&stack, sizeof(stack),
				(void *)cpu->unwind.saved[saved_word_of(REG_GOROUTINE)]))
		return 0;

	__u64 size = stack.end - stack.start;

	if (sp - stack.start >= size || size & (size - 1) ||
	    (size | stack.start) % SMALLEST_GO_STACK)
		return 0;
	return stack.end;
}

/* What a walk from `sp` may read. The span stays empty if nothing is mapped there. */
GLOBAL int measure_stack(struct cpu_state *cpu, __u64 sp, struct stack_span *span)
{
	if (!cpu || !span || !find_area(cpu, sp))
		return false;
	/* During the fault that grows a stack, its pointer is still below the mapping. */
	if (!cpu->area.flags && cpu->area.end - sp < MISS_STACK_BYTES &&
	    !find_area(cpu, cpu->area.end))
		return false;
	if (!cpu->area.flags)
		return false;
	sp &= ~7ULL;

	const struct stack_span *alternate = &cpu->scan.alternate;
	__u64 start = sp - cpu->area.start < RED_ZONE ? cpu->area.start : sp - RED_ZONE;
	__u64 end = cpu->area.end, top = cpu->unwind.initial_sp;

	/* Above these are the arguments and the environment, or the neighbours on the heap. */
	if (sp - alternate->start < alternate->size)
		top = alternate->start + alternate->size;
	if (top - sp < end - sp)
		end = top & ~7ULL;
	top = goroutine_stack_end(cpu, sp);
	if (top - sp < end - sp)
		end = top;
	span->start = start;
	span->size = end - start > MISS_STACK_BYTES ? MISS_STACK_BYTES : end - start;
	remember_range(&cpu->scan, cpu->area.start, cpu->area.end);
	return true;
}

static long try_signal_frame(__u32 index, struct cpu_state **context)
{
	struct miss_scan *scan = &(*context)->scan;
	struct {
		__u64 start, flags, size;
	} described;
	__u64 at = ((scan->alternate.start + scan->alternate.size) & ~7ULL) - sizeof(described) -
		   8ULL * index;
	__u64 registers = at - SIGNAL_STACK_OFFSET + SIGNAL_CONTEXT_OFFSET;

	if (!settings.may_read_user || at < scan->stack.start)
		return true;
	if (bpf_probe_read_user(&described, sizeof(described), (void *)at) ||
	    described.start != scan->alternate.start || described.size != scan->alternate.size)
		return false;
	bpf_probe_read_user(&scan->interrupted_sp, sizeof(scan->interrupted_sp),
			    (void *)(registers + 8 * signal_word_of(REG_SP)));
	return true;
}

/*
 * A handler on an alternate stack has its callers on another. The signal's frame says where. Its
 * size depends on the CPU, but it is the topmost thing there that describes the alternate stack.
 */
GLOBAL int measure_stacks(struct cpu_state *cpu)
{
	if (!cpu)
		return false;

	struct task_struct *task = (void *)cpu->task;
	struct miss_scan *scan = &cpu->scan;
	struct cpu_state *context = cpu;

	scan->range_count = scan->last_range.size = scan->interrupted_sp = scan->interrupted.size =
		0;
	scan->alternate.start = BPF_CORE_READ(task, sas_ss_sp);
	scan->alternate.size = BPF_CORE_READ(task, sas_ss_size);
	if (!measure_stack(cpu, cpu->unwind.sp, &scan->stack))
		return false;
	if (cpu->unwind.sp - scan->alternate.start < scan->alternate.size)
		bpf_loop(LARGEST_SIGNAL_FRAME / 8, try_signal_frame, &context, 0);
	if (scan->interrupted_sp)
		measure_stack(cpu, scan->interrupted_sp, &scan->interrupted);
	return true;
}

/* Apart, since Linux 6.1 does not see the bound of a value that was spilled before its check. */
GLOBAL int copy_frames(struct cpu_state *cpu)
{
	struct miss_record *miss = cpu ? buffer_at(cpu, cpu->scan.position) : NULL;

	if (!miss)
		return 0;

	__u64 depth = cpu->depth - cpu->first;

	opaque(depth);
	if (depth <= MAX_FRAMES)
		bpf_probe_read_kernel(miss->words, 8 * depth, frame_slot(cpu, cpu->first));
	return 0;
}

/* Writes all but the stack and the mappings. Returns false if there is no room or budget. */
GLOBAL int start_miss(struct cpu_state *cpu)
{
	if (!cpu || !measure_stacks(cpu))
		return false;

	__u64 depth = cpu->depth - cpu->first;
	__u64 size = sizeof(struct miss_record) + 8 * depth + copied_bytes(&cpu->scan);

	if (!afford_miss(cpu, size))
		return false;
	cpu->scan.position = buffer_reserve(cpu, RECORD_MISS, size);

	struct miss_record *miss = buffer_at(cpu, cpu->scan.position);

	if (!miss)
		return false;
	recover_saved_registers(cpu);
	miss->key = cpu->key;
	miss->period = cpu->period;
	miss->stack = cpu->scan.stack;
	miss->interrupted = cpu->scan.interrupted;
	miss->depth = depth;
	miss->user_depth = cpu->depth - cpu->runtime_depth - 1 - cpu->first_user;
	miss->kernel_cut = cpu->kernel_cut;
	bpf_probe_read_kernel(&miss->state, sizeof(miss->state), &cpu->unwind);
	copy_frames(cpu);

	cpu->scan.words_at = cpu->scan.position + sizeof(*miss) + 8 * depth;
	return true;
}

GLOBAL int copy_span(struct cpu_state *cpu, const struct stack_span *span, __u64 position)
{
	if (!cpu || !span)
		return 0;

	__u64 done = 0;

	for (int i = 0; i <= MISS_STACK_BYTES / SMALLEST_PAGE && done < span->size; i++)
		done += copy_stack_page(cpu, position + done, span->start + done,
					span->start + span->size);
	return 0;
}

GLOBAL int copy_stack(struct cpu_state *cpu)
{
	if (!cpu)
		return 0;

	copy_span(cpu, &cpu->scan.stack, cpu->scan.words_at);
	copy_span(cpu, &cpu->scan.interrupted, cpu->scan.words_at + cpu->scan.stack.size);
	add_mapping_of(cpu, cpu->unwind.pc);
	/* A function that has made no call may hold its return address in a register. */
	for (int i = 0; i < SAVED_WORDS && cpu->unwind.interrupted; i++)
		add_mapping_of(cpu, cpu->unwind.saved[i]);
	return 0;
}

static __always_inline void ask_for_chunk(struct cpu_state *cpu)
{
	__u64 frame = *frame_slot(cpu, cpu->depth - cpu->runtime_depth - 1);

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
		bpf_loop(copied_bytes(&cpu->scan) / 8 / SCAN_BATCH + 1, scan_words, &context, 0);
	} else {
		ask_for_chunk(cpu);
	}
	ring_doorbell(cpu);
	return handed_over;
}
