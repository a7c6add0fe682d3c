/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The time that a target was blocked, under the stack that woke it. */
#pragma once

#include "interrupt.h"
#include "sources/off_cpu.h"

/* This program, and the tracepoint's two functions that called it. */
#define TRACING_FRAMES 3

WALKER_SLOT(waker_walker);

static __always_inline __u32 wakeup_event(void)
{
	return masked(settings.probes.wakeup_event - 1, MAX_EVENTS);
}

/* Handlers run on the CPU's stack, but for those that x86 takes in user code. */
static __always_inline bool runs_in_interrupt(struct cpu_state *cpu, void *context,
					      struct task_struct *task)
{
	volatile __u64 *as_number = &cpu->hit.context;

	*as_number = bpf_task_pt_regs(task);

	__u64 saved = *as_number;

	*as_number = (__u64)context;
	return saved - *as_number > TASK_STACK_BYTES ||
	       (has_user_stack(task) && blocking_call_of(task).number < 0);
}

/* Returns the weight of a sample, or 0. */
static __always_inline __u64 weigh_wakeup(struct cpu_state *cpu, struct off_cpu_interval *interval,
					  struct task_struct *woken, __u64 since)
{
	struct pace *pace = &cpu->paces[wakeup_event()];
	__u64 now = bpf_ktime_get_ns();

	if (since >= now || (!settings.keep_idle && woken->flags & PF_KTHREAD &&
			     interval->marker == FRAME_SLEEPING))
		return 0;

	__u64 ns = weigh(&interval->wakeup_phase, now - since, steer_threshold(pace, now));

	if (!ns || !task_is_target(woken, settings.blocked_by_task))
		return 0;
	pace->hits++;
	return ns;
}

static __always_inline void on_waking(void *context, struct task_struct *woken)
{
	struct off_cpu_interval *interval =
		bpf_task_storage_get(&off_cpu_intervals, woken, NULL, 0);

	if (!interval || !interval->since_ns || interval->woken_ns || !control.tracing)
		return;

	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_state *cpu = enter_cpu(SAMPLING_STATES, wakeup_event(), true);

	if (!cpu)
		return;

	__u64 ns = weigh_wakeup(cpu, interval, woken, interval->blocked_at_ns);

	if (ns) {
		struct blocking_call call = blocking_call_of(woken);

		label_number(cpu, KEY_WAIT, wait_of_task(cpu, woken, &call));
		cpu->hit.in_interrupt = runs_in_interrupt(cpu, context, task);
		accept_kernel_frames(cpu, cpu->hit.in_interrupt || !has_user_stack(task)
						  ? bpf_get_stack(context, cpu->frames,
								  8 * settings.kernel_frames,
								  TRACING_FRAMES)
						  : 0);
		cpu->key.sampled = cpu->depth ? cpu->frames[0] : SAMPLED_AT_USER_PC;
		counters_of(cpu, wakeup_event())->period_seen += ns;
		take_sample(context, &waker_walker, cpu, wakeup_event(), ns);
	}
	buffer_leave(cpu);
}

static __always_inline void finish_waking(void *context)
{
	struct cpu_state *cpu = state_held_for(context);

	if (!cpu)
		return;
	cpu->holder = 0;
	if (cpu->hit.in_interrupt) {
		/* The task that happened to run has nothing to do with it. */
		cpu->key.task = (struct task_identity){ .comm = "[interrupt]" };
		cpu->first_user = cpu->depth;
		cpu->out_of_room = false;
		cpu->end = WALK_KERNEL_ONLY;
	} else {
		struct task_struct *task = bpf_get_current_task_btf();
		struct blocking_call call = blocking_call_of(task);

		walk_current_task(cpu);
		if (is_futex_call(&call))
			label_lock(cpu, task, call.first);
	}
	if (!keep_sample(cpu))
		counters_of(cpu, cpu->key.event)->lost++;
	buffer_leave(cpu);
}
