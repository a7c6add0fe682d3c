/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Samples at tracepoints, and at the probes that pass for them. */
#pragma once

#include "sample.h"
#include "sources/filter.h"
#include "sources/pace.h"

WALKER_SLOT(tracepoint_walker);
WALKER_SLOT(probe_walker);

static __always_inline void on_tracepoint(void *context, void *walker, __u32 event)
{
	const volatile struct event_settings *kind = &settings.events[event];
	struct cpu_state *cpu = control.tracing && is_wanted(event, !kind->is_syscall)
					? enter_cpu(SAMPLING_STATES, event, true)
					: NULL;

	if (!cpu)
		return;

	__u64 period = weigh_hit(cpu, context, event, 0);

	if (period)
		period *= pace_hit(&cpu->paces[event], event);
	if (period) {
		__u32 frames = kind->kernel_stack ? settings.kernel_frames : 1;

		counters_of(cpu, event)->period_seen += period;
		accept_kernel_frames(
			cpu,
			kind->is_syscall ? 0 : bpf_get_stack(context, cpu->frames, 8 * frames, 0));
		cpu->key.sampled = cpu->depth ? cpu->frames[0] : SAMPLED_AT_USER_PC;
		take_sample(context, walker, cpu, event, period);
	}
	buffer_leave(cpu);
}
