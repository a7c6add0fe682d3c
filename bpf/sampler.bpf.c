// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The programs. docs/internals.md follows a sample through them. */
#include <linux/perf_event.h>

#include "count.h"
#include "miss.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* For a tracepoint that has no kernel instruction of its own. */
#define SAMPLED_AT_USER_PC 0

/* As in linux/bpf_perf_event.h, whose registers are those of the machine that compiles. */
struct sample_context {
	__u64 registers[SAVED_WORDS];
	__u64 period;
};

static __always_inline const volatile struct event_settings *
settings_of(const struct cpu_state *cpu)
{
	return &settings.events[masked(cpu->key.event, MAX_EVENTS)];
}

static __always_inline struct event_ledger *ledger_of(struct cpu_state *cpu, __u32 event)
{
	return &cpu->ledger.events[masked(event, MAX_EVENTS)][masked(cpu->generation, 2)];
}

/* Takes the result of bpf_get_stack(). A precise event's chain starts with a context marker. */
static __always_inline void accept_kernel_frames(struct cpu_state *cpu, long bytes)
{
	cpu->first = cpu->depth = cpu->kernel_cut = 0;
	if (bytes <= 0)
		return;
	cpu->depth = (__u64)bytes / 8;
	cpu->first = cpu->frames[0] >= (__u64)PERF_CONTEXT_MAX;
	cpu->kernel_cut = cpu->depth >= settings.kernel_frames;
}

/*
 * Under precise_ip the event's own registers mix two moments, so the walk starts from those that
 * the kernel saved when the task last left user space.
 */
static __always_inline void add_user_frames(struct cpu_state *cpu)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const volatile struct event_settings *event = settings_of(cpu);
	__u64 sampled = cpu->key.sampled;

	if (!has_user_stack(task)) {
		cpu->end = event->walker ? WALK_KERNEL_ONLY : WALK_NO_CALL_GRAPH;
		if (!frame_is_kernel(sampled))
			cpu->key.sampled = FRAME_UNKNOWN;
		return;
	}
	cpu->end = WALK_NO_CALL_GRAPH;
	if (!event->walker && frame_is_kernel(sampled))
		return;

	bpf_probe_read_kernel(cpu->unwind.saved, sizeof(cpu->unwind.saved),
			      (void *)bpf_task_pt_regs(task));
	cpu->is_32_bit = is_32_bit_mode(cpu->unwind.saved[SAVED_MODE]);
	enter_address_space(cpu, task);
	if (!frame_is_kernel(sampled))
		cpu->key.sampled = frame_at(
			cpu, sampled == SAMPLED_AT_USER_PC ? cpu->unwind.saved[SAVED_PC] : sampled);
	if (!event->walker)
		return;

	unwind_start(&cpu->unwind, task->mm->start_stack);
	if (cpu->is_32_bit || !settings.may_read_user) {
		*frame_slot(cpu, cpu->depth++) = frame_at(cpu, cpu->unwind.pc);
		cpu->end = cpu->is_32_bit ? WALK_32_BIT : WALK_UNSAFE_KERNEL;
		return;
	}
	cpu->by_frame_pointer = event->walker == WALKER_FRAME_POINTER;
	walk_user_stack(cpu, event->max_stack);
}

/* Returns false if the sample was lost. */
GLOBAL int record_sample(struct cpu_state *cpu)
{
	if (!cpu)
		return false;
	identify_task(&cpu->key, bpf_get_current_task_btf());
	cpu->first_user = cpu->depth;
	cpu->out_of_room = false;
	add_user_frames(cpu);
	if (cpu->out_of_room)
		return false;
	if (cpu->end == WALK_RULES_NOT_LOADED && hand_over_miss(cpu))
		return true;

	if (cpu->depth == cpu->first)
		*frame_slot(cpu, cpu->depth++) = cpu->key.sampled;
	cpu->key.innermost = *frame_slot(cpu, cpu->first);
	return count_sample(cpu);
}

static __always_inline bool is_wanted(__u32 event, bool in_kernel)
{
	return !(in_kernel ? settings.events[event].drop_kernel
			   : settings.events[event].drop_user) &&
	       current_is_target(event);
}

/* This CPU's state, held until buffer_leave(). Without it a wanted sample is counted as a stray. */
static __always_inline struct cpu_state *enter_cpu(__u32 event, bool wanted)
{
	__u32 number = bpf_get_smp_processor_id();
	struct cpu_state *cpu =
		number < settings.cpu_count ? bpf_map_lookup_elem(&cpus, &number) : NULL;

	if (!cpu) {
		__sync_fetch_and_add(&control.strays[event][STRAY_UNKNOWN_CPU], wanted);
		return NULL;
	}
	if (cpu->ledger.not_a_target)
		return NULL;
	if (!buffer_enter(cpu)) {
		__sync_fetch_and_add(&control.strays[event][STRAY_NESTED], wanted);
		return NULL;
	}
	cpu->key.event = event;
	cpu->key.cpu = number;
	return cpu;
}

/* The sampled instruction is in cpu->key, and any kernel frames in cpu->frames. */
static __always_inline void take_sample(struct cpu_state *cpu, __u32 event, __u64 period)
{
	struct event_ledger *ledger = ledger_of(cpu, event);

	if (settings.events[event].timed) {
		ledger->last_time_ns = bpf_ktime_get_ns();
		if (!ledger->taken)
			ledger->first_time_ns = ledger->last_time_ns;
	}
	ledger->taken++;
	cpu->period = period;
	if (!record_sample(cpu))
		ledger->lost++;
}

static __always_inline void on_overflow(struct sample_context *context, __u32 event)
{
	__u64 ip = context->registers[SAVED_PC], period = context->period;
	bool wanted = is_wanted(event, frame_is_kernel(ip));
	struct cpu_state *cpu = enter_cpu(event, wanted);

	if (!cpu)
		return;
	ledger_of(cpu, event)->period_seen += period;
	if (wanted) {
		/*
		 * Where the setting is off the verifier never sees this call, and the kernel then
		 * lets the program onto a precise event without making its own costly walk.
		 */
		accept_kernel_frames(cpu, settings.events[event].kernel_stack && frame_is_kernel(ip)
						  ? bpf_get_stack(context, cpu->frames,
								  8 * settings.kernel_frames, 0)
						  : 0);
		cpu->key.sampled = ip;
		take_sample(cpu, event, period);
	}
	buffer_leave(cpu);
}

/* Counts a hit. Returns the hits that a sample now stands for, or 0 if it is not time for one. */
static __always_inline __u64 pace_hit(struct pace *pace, __u32 event)
{
	__u64 interval_ns = settings.events[event].interval_ns, hits = ++pace->hits;

	if (hits < (settings.events[event].period ?: pace->period))
		return 0;
	pace->hits = 0;
	/* Like the kernel, steer the period towards the frequency. It may double at each step. */
	if (interval_ns) {
		__u64 now = bpf_ktime_get_ns(), elapsed = now - pace->time_ns;

		pace->time_ns = now;
		pace->period = elapsed > interval_ns / 2 ? hits * interval_ns / elapsed : 2 * hits;
	}
	return hits;
}

static __always_inline void on_tracepoint(void *context, __u32 event)
{
	const volatile struct event_settings *kind = &settings.events[event];
	struct cpu_state *cpu = control.tracing && is_wanted(event, !kind->is_syscall)
					? enter_cpu(event, true)
					: NULL;

	if (!cpu)
		return;

	__u64 period = pace_hit(&cpu->paces[event], event);

	if (period) {
		__u32 frames = kind->kernel_stack ? settings.kernel_frames : 1;

		ledger_of(cpu, event)->period_seen += period;
		accept_kernel_frames(
			cpu,
			kind->is_syscall ? 0 : bpf_get_stack(context, cpu->frames, 8 * frames, 0));
		cpu->key.sampled = cpu->depth ? cpu->frames[0] : SAMPLED_AT_USER_PC;
		take_sample(cpu, event, period);
	}
	buffer_leave(cpu);
}

/*
 * One program for each event, because a BPF cookie does not survive inheritance. Returning 0 keeps
 * the kernel from writing a record of its own; from a tracepoint it would stop everyone's count.
 */
#define SAMPLER(event)                                      \
	SEC("?perf_event")                                  \
	int bpfprof_##event(struct sample_context *context) \
	{                                                   \
		on_overflow(context, event);                \
		return 0;                                   \
	}                                                   \
	SEC("?tracepoint")                                  \
	int bpfprof_trace_##event(void *context)            \
	{                                                   \
		on_tracepoint(context, event);              \
		return 1;                                   \
	}

#define FOR_EACH_EVENT(PROGRAM)                                                           \
	PROGRAM(0)                                                                        \
	PROGRAM(1)                                                                        \
	PROGRAM(2)                                                                        \
	PROGRAM(3)                                                                        \
	PROGRAM(4)                                                                        \
	PROGRAM(5)                                                                        \
	PROGRAM(6)                                                                        \
	PROGRAM(7)                                                                        \
	PROGRAM(8) PROGRAM(9) PROGRAM(10) PROGRAM(11) PROGRAM(12) PROGRAM(13) PROGRAM(14) \
		PROGRAM(15)

FOR_EACH_EVENT(SAMPLER)

/* The arguments are the parent, which is the current task, and the child. */
SEC("?tp_btf/sched_process_fork")
int follow_child(struct task_struct **arguments)
{
	if (current_is_followed())
		bpf_task_storage_get(&descendants, arguments[1], NULL,
				     BPF_LOCAL_STORAGE_GET_F_CREATE);
	return 0;
}

/* The loader runs this on itself. Returns whether the address is mapped. */
SEC("raw_tp")
int inspect_self(void *context __attribute__((unused)))
{
	__u32 spare = settings.cpu_count;
	struct cpu_state *cpu = bpf_map_lookup_elem(&cpus, &spare);
	struct task_struct *task = bpf_get_current_task_btf();

	if (!cpu)
		return false;
	if (!control.start_time_ns) {
		struct pid *pid = BPF_CORE_READ(task, thread_pid);
		struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));

		control.start_time_ns = bpf_ktime_get_ns();
		control.pid_level = BPF_CORE_READ(pid, level);
		control.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	}

	cpu->mm = (__u64)task->mm;
	if (!find_area(cpu, inspection.address) || !cpu->area.flags)
		return false;
	inspection.start = cpu->area.start;
	inspection.end = cpu->area.end;
	inspection.offset = cpu->area.offset;
	identify_file(&inspection.file, (void *)cpu->area.file);
	return true;
}
