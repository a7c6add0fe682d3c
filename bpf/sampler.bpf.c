// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The programs. docs/internals.md follows a sample through them. */
#include <linux/perf_event.h>

#include "sources/off_cpu.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* As in linux/bpf_perf_event.h, whose registers are those of the machine that compiles. */
struct sample_context {
	__u64 registers[SAVED_WORDS];
	__u64 period;
};

static __always_inline bool is_wanted(__u32 event, bool in_kernel)
{
	return !(in_kernel ? settings.events[event].drop_kernel
			   : settings.events[event].drop_user) &&
	       task_is_target(bpf_get_current_task_btf(), settings.events[event].by_task);
}

static __always_inline void on_overflow(struct sample_context *context, __u32 event)
{
	__u64 ip = context->registers[SAVED_PC], period = context->period;
	bool wanted = is_wanted(event, frame_is_kernel(ip));
	struct cpu_state *cpu = enter_cpu(SAMPLING_STATES, event, wanted);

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
					? enter_cpu(SAMPLING_STATES, event, true)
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

#define FOR_EACH_EVENT(PROGRAM) \
	PROGRAM(0)              \
	PROGRAM(1)              \
	PROGRAM(2)              \
	PROGRAM(3)              \
	PROGRAM(4)              \
	PROGRAM(5)              \
	PROGRAM(6)              \
	PROGRAM(7)              \
	PROGRAM(8)              \
	PROGRAM(9) PROGRAM(10) PROGRAM(11) PROGRAM(12) PROGRAM(13) PROGRAM(14) PROGRAM(15)

FOR_EACH_EVENT(SAMPLER)

/* The arguments are the parent, which is the current task, and the child. */
SEC("?tp_btf/sched_process_fork")
int follow_child(struct task_struct **arguments)
{
	if (task_is_followed(arguments[0]))
		bpf_task_storage_get(&descendants, arguments[1], NULL,
				     BPF_LOCAL_STORAGE_GET_F_CREATE);
	return 0;
}

SEC("?tp_btf/sched_process_fork")
int blocked_fork(struct task_struct **arguments)
{
	on_fork(arguments[0], arguments[1]);
	return 0;
}

SEC("?tp_btf/sched_wakeup")
int blocked_wakeup(struct task_struct **arguments)
{
	on_wakeup(arguments[0]);
	return 0;
}

SEC("?tp_btf/sched_switch")
int blocked_switch(__u64 *arguments)
{
	on_switch(arguments[0] & 1, (void *)arguments[1], (void *)arguments[2], arguments[3]);
	return 0;
}

/* Where the kernel lacks this tracepoint, the loader makes it a kprobe. */
SEC("?raw_tp/sched_exit_tp")
int blocked_resume(void *context)
{
	on_resume(context);
	return 0;
}

SEC("?iter.s/task")
int blocked_sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task)
		sweep_task(task);
	return 0;
}

/* The loader runs this on itself. Returns whether the address is mapped. */
SEC("raw_tp")
int inspect_self(void *context __attribute__((unused)))
{
	struct cpu_state *cpu = loaders_state();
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
