/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Samples at the overflow of a counter. */
#pragma once

#include "interrupt.h"
#include "sample.h"
#include "sources/pace.h"

#define PF_VCPU 0x00000001

WALKER_SLOT(overflow_walker);

/* As in linux/bpf_perf_event.h, whose registers are those of the machine that compiles. */
struct overflow_context {
	__u64 registers[SAVED_WORDS];
	__u64 period, address;
};

/* The verifier allows no arithmetic on a pointer, and its difference from another is a number. */
static __always_inline __u64 saved_registers_address(struct task_struct *task)
{
	__u64 saved = bpf_task_pt_regs(task), from = (__u64)task, address = bpf_get_current_task();

	opaque(saved);
	opaque(from);
	saved -= from;
	opaque(saved);
	return saved + address;
}

/* Returns false if the idle task's sample is to be left out. */
static __always_inline bool keeps_idle(const struct overflow_context *context, __u32 event,
				       __u64 saved)
{
	__u8 idle = settings.events[event].idle;

	return idle == IDLE_KEPT || (idle == IDLE_INTERRUPTS_KEPT &&
				     interrupted_an_interrupt(context->registers, saved));
}

/*
 * The PMU counted the right level, but its interrupt came after a switch to the other. User code is
 * then waiting at the instruction that entered the kernel; of kernel code no trace is left.
 */
static __always_inline bool survives_skid(const struct overflow_context *context,
					  struct task_struct *task, bool in_kernel, __u64 saved)
{
	return in_kernel && has_user_stack(task) &&
	       !interrupted_kernel_entry(context->registers, saved);
}

static __always_inline void sample_overflow(struct overflow_context *context, struct cpu_state *cpu,
					    __u32 event, __u64 sampled, __u64 saved, __u64 period)
{
	const volatile struct event_settings *kind = &settings.events[event];

	/*
	 * Where the setting is off the verifier never sees this call, and the kernel then lets the
	 * program onto a precise event without making its own costly walk.
	 */
	accept_kernel_frames(
		cpu, kind->kernel_stack && frame_is_kernel(sampled)
			     ? bpf_get_stack(context, cpu->frames, 8 * settings.kernel_frames, 0)
			     : 0);
	/* Kernel frames show it by their names, which also tell the way in from the way out. */
	cpu->in_kernel_entry = kind->is_hardware && !frame_is_kernel(sampled) &&
			       interrupted_kernel_entry(context->registers, saved);
	cpu->key.sampled = sampled;
	if (settings.probes.with_data >> event & 1)
		cpu->hit.subject = context->address;
	take_sample(context, &overflow_walker, cpu, event, period);
}

static __always_inline void on_overflow(struct overflow_context *context, __u32 event)
{
	const volatile struct event_settings *kind = &settings.events[event];
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 sampled = context->registers[SAVED_PC], period = context->period;
	__u64 saved = saved_registers_address(task);

	/* IBS and PEBS give a guest's addresses as they are, and other events that of the exit. */
	bool in_guest = !kind->is_paced && task->flags & PF_VCPU &&
			!interrupted_an_interrupt(context->registers, saved);
	bool in_kernel = in_guest || frame_is_kernel(sampled);
	bool is_excluded = in_kernel ? kind->drop_kernel : kind->drop_user;
	bool is_target = (!is_excluded || kind->pmu_excludes) && task_matches(task, kind->by_task);
	bool wanted = is_target && (task->pid || keeps_idle(context, event, saved));
	struct cpu_state *cpu = enter_cpu(SAMPLING_STATES, event, wanted);

	if (!cpu)
		return;
	if (wanted && kind->is_paced)
		period = pace_hit(&cpu->paces[event], event);

	struct event_counters *counters = counters_of(cpu, event);

	counters->period_seen += period;
	if (is_target && !wanted)
		counters->idle_period += period;
	if (wanted && is_excluded && !in_guest) {
		sampled = SAMPLED_AT_USER_PC;
		wanted = survives_skid(context, task, in_kernel, saved);
		__sync_fetch_and_add(&control.drops[event][DROP_SKID], !wanted);
	}
	if (wanted && period)
		sample_overflow(context, cpu, event, in_guest ? SAMPLED_IN_GUEST : sampled, saved,
				period);
	buffer_leave(cpu);
}
