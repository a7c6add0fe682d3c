/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Samples at the overflow of a counter. */
#pragma once

#include "sample.h"

WALKER_SLOT(overflow_walker);

/* As in linux/bpf_perf_event.h, whose registers are those of the machine that compiles. */
struct overflow_context {
	__u64 registers[SAVED_WORDS];
	__u64 period;
};

static __always_inline void on_overflow(struct overflow_context *context, __u32 event)
{
	__u64 ip = context->registers[SAVED_PC], period = context->period;
	bool wanted = is_wanted(event, frame_is_kernel(ip));
	struct cpu_state *cpu = enter_cpu(SAMPLING_STATES, event, wanted);

	if (!cpu)
		return;
	counters_of(cpu, event)->period_seen += period;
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
		take_sample(context, &overflow_walker, cpu, event, period);
	}
	buffer_leave(cpu);
}
