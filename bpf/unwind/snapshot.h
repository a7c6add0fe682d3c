/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A snapshot of the stack, for a sample that met code without rules. User space ends the walk. */
#pragma once

#include "count.h"
#include "unwind/compiled.h"

/* A budget for each CPU keeps a storm of new code from costing more than a few percent. */
#define SNAPSHOT_BURST_BYTES (16 << 20)
#define SNAPSHOT_NS_PER_BYTE 32

/* Code that is sampled once in a while can wait for the next drain. */
#define SNAPSHOTS_PER_WAKEUP 4

#define SCAN_BATCH 8
/*
 * A scan takes about a nanosecond a word. The kernel lowers the whole machine's rate limit if the
 * last hundred or so samples were slow, so scans are held to an average for each sample.
 */
#define SCAN_WORDS_PER_SAMPLE 2048
#define SCAN_BURST_WORDS (128 * SCAN_WORDS_PER_SAMPLE)
#define LOOKUP_IN_WORDS 256

/* With AMX's or SVE's registers it takes about 11 KiB. */
#define LARGEST_SIGNAL_FRAME 16384

#define SMALLEST_GO_STACK 2048

static __always_inline bool afford_snapshot(struct cpu_state *cpu, __u64 size)
{
	__u64 now = bpf_ktime_get_ns();

	cpu->copy_budget += (now - cpu->copy_budget_time_ns) / SNAPSHOT_NS_PER_BYTE;
	cpu->copy_budget_time_ns = now;
	if (cpu->copy_budget > SNAPSHOT_BURST_BYTES)
		cpu->copy_budget = SNAPSHOT_BURST_BYTES;
	/* The last quarter of the buffer is kept for counts. */
	if (size > cpu->copy_budget || *buffer_claimed(cpu) + size > settings.buffer_bytes / 4 * 3)
		return false;
	cpu->copy_budget -= size;
	return true;
}

static __always_inline __u64 copied_bytes(const struct snapshot_scan *scan)
{
	return scan->stack.size + scan->interrupted.size;
}

static __always_inline struct stack_span *recent_range(struct snapshot_scan *scan, __u64 address)
{
	return &scan->recent[masked(address >> 20, RECENT_RANGES)];
}

static __always_inline void remember_range(struct snapshot_scan *scan, __u64 start, __u64 end)
{
	__u64 index = masked(scan->range_count++, SNAPSHOT_RANGES);

	scan->ranges[index].start = start;
	scan->ranges[index].size = end - start;
}

GLOBAL int is_in_known_range(struct snapshot_scan *scan, __u64 address)
{
	for (__u64 i = 0; scan && i < SNAPSHOT_RANGES && i < scan->range_count; i++) {
		if (address - scan->ranges[i].start < scan->ranges[i].size) {
			*recent_range(scan, address) = scan->ranges[i];
			return true;
		}
	}
	return false;
}

/* 0 for a word that is no user address. Without a branch, since nothing could predict it. */
static __always_inline __u64 address_in(__u64 word)
{
	__u64 address = strip_authentication(word);
	__s64 is_user = (address >> 56) - 1;

	opaque(is_user);
	is_user >>= 63;
	opaque(is_user);
	return address & is_user;
}

/* Any word may be a return address, so the snapshot gets every code mapping that one points into.
 */
GLOBAL int add_mapping_of(struct cpu_state *cpu, __u64 address)
{
	if (!cpu || is_in_known_range(&cpu->scan, address) ||
	    cpu->scan.range_count >= SNAPSHOT_RANGES)
		return 0;
	note_compiled(cpu, address);

	struct address_space *space = &cpu->spaces[masked(cpu->space, SPACES)];
	__u32 slot = remembered_slot(space, address);

	if (recall_mapping(cpu, space, slot)) {
		remember_range(&cpu->scan, cpu->mapping.start, cpu->mapping.end);
	} else {
		cpu->scan.credit -= LOOKUP_IN_WORDS;
		if (!find_area(cpu, address))
			return 0;
		remember_range(&cpu->scan, cpu->area.start, cpu->area.end);
		if (!(cpu->area.flags & VM_EXEC) || !describe_area(cpu))
			return 0;
		remember_mapping(cpu, space, slot);
	}

	struct snapshot_record *snapshot = buffer_at(cpu, cpu->scan.position);

	if (snapshot && snapshot->mapping_count < SNAPSHOT_MAPPINGS)
		snapshot->mappings[masked(snapshot->mapping_count++, SNAPSHOT_MAPPINGS)] =
			cpu->mapping;
	return 0;
}

/* These are no global functions, since calls below them reach the eight levels of older kernels. */
static long scan_words(__u32 batch, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	struct snapshot_scan *scan = &cpu->scan;
	__s64 first = (__s64)batch * SCAN_BATCH, last = copied_bytes(scan) / 8 - SCAN_BATCH;
	/* The last batch overlaps the one before, so as not to reach past the copy. */
	const __u64 *words = buffer_at(cpu, scan->words_at + 8 * (last < first ? last : first));

	for (int i = 0; words && i < SCAN_BATCH; i++) {
		__u64 address = address_in(words[i]);
		const struct stack_span *range = recent_range(scan, address);

		if (__builtin_expect(address - range->start >= range->size, 0))
			add_mapping_of(cpu, address);
	}
	return 0;
}

static long add_remembered_mapping(__u32 slot, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	const struct address_space *space = &cpu->spaces[masked(cpu->space, SPACES)];

	if (slot >= space->count)
		return true;
	add_mapping_of(cpu, space->mappings[masked(slot, SPACE_MAPPINGS)].start);
	return false;
}

/* A process's first snapshot on this CPU is always scanned, since nothing else is known of it. */
GLOBAL int afford_scan(struct cpu_state *cpu)
{
	if (!cpu)
		return false;

	struct address_space *space = &cpu->spaces[masked(cpu->space, SPACES)];
	struct snapshot_scan *scan = &cpu->scan;

	/* A run's first samples are nearly all snapshots, so it starts with a whole burst. */
	if (!scan->credit_sequence)
		scan->credit = SCAN_BURST_WORDS;
	scan->credit +=
		(cpu->counters.sequence - scan->credit_sequence) / 2 * SCAN_WORDS_PER_SAMPLE;
	scan->credit_sequence = cpu->counters.sequence;
	if (scan->credit > SCAN_BURST_WORDS)
		scan->credit = SCAN_BURST_WORDS;
	if (scan->credit < -SCAN_BURST_WORDS)
		scan->credit = -SCAN_BURST_WORDS;
	if (scan->credit < 0 && space->is_scanned)
		return false;
	scan->credit -= copied_bytes(scan) / 8;
	space->is_scanned = true;
	for (int i = 0; i < RECENT_RANGES; i++)
		scan->recent[i].size = 0;
	return true;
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
	if (!cpu->area.flags && cpu->area.end - sp < SNAPSHOT_STACK_BYTES &&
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
	span->size = end - start > SNAPSHOT_STACK_BYTES ? SNAPSHOT_STACK_BYTES : end - start;
	remember_range(&cpu->scan, cpu->area.start, cpu->area.end);
	return true;
}

static long try_signal_frame(__u32 index, struct cpu_state **context)
{
	struct snapshot_scan *scan = &(*context)->scan;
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
	struct snapshot_scan *scan = &cpu->scan;
	struct cpu_state *context = cpu;

	scan->range_count = scan->interrupted_sp = scan->interrupted.size = 0;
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

/* Writes all but the stack and the mappings. Returns false if there is no room or budget. */
GLOBAL int start_snapshot(struct cpu_state *cpu)
{
	if (!cpu || !measure_stacks(cpu))
		return false;

	__u64 depth = cpu->depth - cpu->first;
	__u64 size = sizeof(struct snapshot_record) + 8 * depth + copied_bytes(&cpu->scan);

	if (!afford_snapshot(cpu, size))
		return false;
	cpu->scan.position = buffer_reserve(cpu, RECORD_SNAPSHOT, size);

	struct snapshot_record *snapshot = buffer_at(cpu, cpu->scan.position);

	if (!snapshot)
		return false;
	recover_saved_registers(cpu);
	snapshot->context = cpu->key;
	snapshot->period = cpu->period;
	snapshot->stack = cpu->scan.stack;
	snapshot->interrupted = cpu->scan.interrupted;
	snapshot->depth = depth;
	snapshot->user_depth = cpu->depth - cpu->runtime_depth - 1 - cpu->first_user;
	snapshot->kernel_cut = cpu->kernel_cut;
	bpf_probe_read_kernel(&snapshot->state, sizeof(snapshot->state), &cpu->unwind);
	snapshot->is_scanned = afford_scan(cpu);
	copy_frames(cpu, cpu->scan.position + sizeof(*snapshot), cpu->first, depth);

	cpu->scan.words_at = cpu->scan.position + sizeof(*snapshot) + 8 * depth;
	return true;
}

GLOBAL int copy_span(struct cpu_state *cpu, const struct stack_span *span, __u64 position)
{
	if (!cpu || !span)
		return 0;

	__u64 done = 0;

	for (int i = 0; i <= SNAPSHOT_STACK_BYTES / SMALLEST_PAGE && done < span->size; i++)
		done += copy_stack_page(cpu, position + done, span->start + done,
					span->start + span->size);
	return 0;
}

GLOBAL int copy_stack(struct cpu_state *cpu, int is_scanned)
{
	if (!cpu)
		return 0;

	copy_span(cpu, &cpu->scan.stack, cpu->scan.words_at);
	copy_span(cpu, &cpu->scan.interrupted, cpu->scan.words_at + cpu->scan.stack.size);
	patch_probed_returns(cpu);
	add_mapping_of(cpu, cpu->unwind.pc);
	/* A function that has made no call may hold its return address in a register. */
	for (int i = 0; i < SAVED_WORDS && cpu->unwind.interrupted && is_scanned; i++)
		add_mapping_of(cpu, address_in(cpu->unwind.saved[i]));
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
static __always_inline bool take_snapshot(struct cpu_state *cpu)
{
	struct cpu_state *context = cpu;
	const struct snapshot_record *snapshot =
		start_snapshot(cpu) ? buffer_at(cpu, cpu->scan.position) : NULL;

	if (!snapshot || ++cpu->snapshots >= SNAPSHOTS_PER_WAKEUP)
		wake_collector(cpu);
	if (!snapshot) {
		ask_for_chunk(cpu);
		return false;
	}
	copy_stack(cpu, snapshot->is_scanned);
	if (snapshot->is_scanned)
		bpf_loop(copied_bytes(&cpu->scan) / 8 / SCAN_BATCH + 1, scan_words, &context, 0);
	else
		bpf_loop(SPACE_MAPPINGS, add_remembered_mapping, &context, 0);
	return true;
}
