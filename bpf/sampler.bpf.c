// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The programs. docs/internals.md follows a sample through them. */
#include <linux/perf_event.h>

#include "count.h"
#include "miss.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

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
GLOBAL int add_user_frames(struct cpu_state *cpu)
{
	if (!cpu)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	const volatile struct event_settings *event = settings_of(cpu);
	__u64 sampled = cpu->key.sampled;

	if (!has_user_stack(task)) {
		cpu->end = event->walker ? WALK_KERNEL_ONLY : WALK_NO_CALL_GRAPH;
		if (!frame_is_kernel(sampled))
			cpu->key.sampled = FRAME_UNKNOWN;
		return 0;
	}
	cpu->end = WALK_NO_CALL_GRAPH;
	if (!event->walker && frame_is_kernel(sampled))
		return 0;

	bpf_probe_read_kernel(cpu->unwind.saved, sizeof(cpu->unwind.saved),
			      (void *)bpf_task_pt_regs(task));
	cpu->is_32_bit = is_32_bit_mode(cpu->unwind.saved[SAVED_MODE]);
	enter_address_space(cpu, task);
	if (!frame_is_kernel(sampled))
		cpu->key.sampled = frame_at(cpu, sampled);
	if (!event->walker)
		return 0;

	unwind_start(&cpu->unwind, task->mm->start_stack);
	if (cpu->is_32_bit || !settings.may_read_user) {
		*frame_slot(cpu, cpu->depth++) = frame_at(cpu, cpu->unwind.pc);
		cpu->end = cpu->is_32_bit ? WALK_32_BIT : WALK_UNSAFE_KERNEL;
		return 0;
	}
	cpu->by_frame_pointer = event->walker == WALKER_FRAME_POINTER;
	walk_user_stack(cpu, event->max_stack);
	return 0;
}

/* Returns false if the sample was lost. */
static __always_inline bool record_sample(struct cpu_state *cpu)
{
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

static __always_inline bool is_wanted(__u32 event, __u64 ip)
{
	return !(frame_is_kernel(ip) ? settings.events[event].drop_kernel
				     : settings.events[event].drop_user) &&
	       current_is_target();
}

static __always_inline void take_sample(void *context, __u32 event, __u64 ip, __u64 period)
{
	__u32 cpu_number = bpf_get_smp_processor_id();
	struct cpu_state *cpu =
		cpu_number < settings.cpu_count ? bpf_map_lookup_elem(&cpus, &cpu_number) : NULL;
	bool wanted = is_wanted(event, ip);

	if (!cpu) {
		__sync_fetch_and_add(&control.samples_on_unknown_cpus[event], wanted);
		return;
	}
	buffer_enter(cpu);

	struct event_ledger *ledger = ledger_of(cpu, event);

	ledger->period_seen += period;
	if (wanted) {
		if (settings.events[event].timed) {
			ledger->last_time_ns = bpf_ktime_get_ns();
			if (!ledger->taken)
				ledger->first_time_ns = ledger->last_time_ns;
		}
		ledger->taken++;

		cpu->key.sampled = ip;
		cpu->key.event = event;
		cpu->key.cpu = cpu_number;
		cpu->period = period;
		identify_task(&cpu->key, bpf_get_current_task_btf());

		/*
		 * Where the setting is off the verifier never sees this call, and the kernel then
		 * lets the program onto a precise event without making its own costly walk.
		 */
		cpu->first = cpu->depth = cpu->kernel_cut = 0;
		if (settings.events[event].kernel_stack && frame_is_kernel(ip))
			accept_kernel_frames(cpu, bpf_get_stack(context, cpu->frames,
								8 * settings.kernel_frames, 0));
		if (!record_sample(cpu))
			ledger->lost++;
	}
	buffer_leave(cpu);
}

/*
 * One program for each event, because a BPF cookie does not survive inheritance. Returning 0 keeps
 * the kernel from writing a record of its own.
 */
#define SAMPLER(event)                                                                      \
	SEC("?perf_event")                                                                  \
	int bpfprof_##event(struct sample_context *context)                                 \
	{                                                                                   \
		take_sample(context, event, context->registers[SAVED_PC], context->period); \
		return 0;                                                                   \
	}

#define FOR_EACH_EVENT(PROGRAM)                                                         \
	PROGRAM(0)                                                                      \
	PROGRAM(1)                                                                      \
	PROGRAM(2)                                                                      \
	PROGRAM(3)                                                                      \
	PROGRAM(4)                                                                      \
	PROGRAM(5)                                                                      \
	PROGRAM(6) PROGRAM(7) PROGRAM(8) PROGRAM(9) PROGRAM(10) PROGRAM(11) PROGRAM(12) \
		PROGRAM(13) PROGRAM(14) PROGRAM(15)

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
