// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The programs. docs/internals.md follows a sample through them. */
#include "sources/heap.h"
#include "sources/latency.h"
#include "sources/off_cpu.h"
#include "sources/overflow.h"
#include "sources/tracepoint.h"
#include "sources/wakeup.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/*
 * One program for each event, because a BPF cookie does not survive inheritance. Returning 0 keeps
 * the kernel from writing a record of its own; from a tracepoint it would stop everyone's count.
 */
#define SAMPLER(event)                                             \
	SEC("?perf_event")                                         \
	int bpfprof_##event(struct overflow_context *context)      \
	{                                                          \
		on_overflow(context, event);                       \
		return 0;                                          \
	}                                                          \
	SEC("?tracepoint")                                         \
	int bpfprof_trace_##event(void *context)                   \
	{                                                          \
		on_tracepoint(context, &tracepoint_walker, event); \
		return 1;                                          \
	}                                                          \
	SEC("?kprobe")                                             \
	int bpfprof_probe_##event(void *context)                   \
	{                                                          \
		on_tracepoint(context, &probe_walker, event);      \
		return 1;                                          \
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

#define WALKER(type, name, finish, result)              \
	SEC("?" type)                                   \
	int name(void *context __attribute__((unused))) \
	{                                               \
		finish;                                 \
		return result;                          \
	}

WALKER("perf_event", bpfprof_walk, finish_sample(context), 0)
WALKER("tracepoint", bpfprof_walk_tp, finish_sample(context), 1)
WALKER("kprobe", bpfprof_walk_kp, finish_sample(context), 1)
WALKER("raw_tp", blocked_walk, finish_resume(), 0)
WALKER("kprobe", uprobe_walk, finish_uprobe(context), 0)
WALKER("tp_btf/sched_waking", waker_walk, finish_waking(context), 0)

SEC("?kprobe")
int uprobe_hit(void *context)
{
	union probe_cookie cookie = cookie_of(context);

	if (settings.probes.counted && cookie.role == ROLE_COUNT)
		on_counted_probe(context, cookie, PROBE_OF_PROGRAM);
	else if (settings.probes.timed && cookie.role <= ROLE_RETURN)
		on_timed_probe(context, cookie, PROBE_OF_PROGRAM);
	else if (settings.probes.heap_interval)
		on_heap_probe(context, cookie);
	return 0;
}

SEC("?kprobe")
int kprobe_hit(void *context)
{
	union probe_cookie cookie = cookie_of(context);

	if (settings.probes.counted && cookie.role == ROLE_COUNT)
		on_counted_probe(context, cookie, PROBE_OF_KERNEL);
	else if (settings.probes.timed)
		on_timed_probe(context, cookie, PROBE_OF_KERNEL);
	return 0;
}

SEC("?tracepoint")
int syscall_hit(void *context)
{
	on_timed_probe(context, cookie_of(context), PROBE_OF_SYSCALL);
	return 1;
}

SEC("?tp_btf/sched_waking")
int waker_hit(struct task_struct **arguments)
{
	on_waking(arguments, arguments[0]);
	return 0;
}

SEC("?tp_btf/sched_process_fork")
int probe_fork(struct task_struct **arguments)
{
	on_new_task(arguments[0], arguments[1]);
	return 0;
}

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

/* Where the kernel lacks this tracepoint, user space makes it a kprobe. */
SEC("?raw_tp/sched_exit_tp")
int blocked_resume(void *context)
{
	on_resume(context);
	return 0;
}

SEC("?iter.s/task")
int blocked_flush(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task)
		flush_task(task);
	return 0;
}

/* User space runs this on itself. Returns whether the address is mapped. */
SEC("raw_tp")
int inspect_self(void *context __attribute__((unused)))
{
	struct cpu_state *cpu = user_space_state();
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
