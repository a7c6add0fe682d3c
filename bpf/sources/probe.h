/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Samples at the probes that we place ourselves. A probe's cookie says what it is for. */
#pragma once

#include "sources/tracepoint.h"

/* What a return takes off the stack. */
#define RETURN_ADDRESS_BYTES (ARCH_X86_64 ? 8 : 0)

/* A multi-probe's program can only jump to another. */
WALKER_SLOT(uprobe_walker);

/* The pids of the processes that the targets start. A probe is placed for one process. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
} new_processes SEC(".maps");

enum probe_level {
	PROBE_OF_PROGRAM,
	PROBE_OF_KERNEL,
	PROBE_OF_SYSCALL,
};

static __always_inline union probe_cookie cookie_of(void *context)
{
	return (union probe_cookie){ .word = bpf_get_attach_cookie(context) };
}

static __always_inline bool probe_is_wanted(__u32 event, enum probe_level level)
{
	return control.tracing && is_wanted(event, level == PROBE_OF_KERNEL);
}

static __always_inline void count_drop(__u32 event, enum drop_kind kind)
{
	__sync_fetch_and_add(&control.drops[masked(event, MAX_EVENTS)][kind], 1);
}

static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 word = 0;

	if (settings.may_read_user)
		bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* At a function's first instruction, or at one that returns. */
static __always_inline __u64 return_address_of(const __u64 *registers)
{
#if ARCH_X86_64
	return read_user_word(registers[SAVED_SP]);
#else
	return strip_authentication(registers[REG_RA]);
#endif
}

/* Leaves `reserved` frames at the start for the caller to fill in. */
static __always_inline void take_kernel_frames(void *context, struct cpu_state *cpu, __u32 event,
					       __u32 reserved)
{
	long bytes = 0;

	if (settings.events[event].kernel_stack)
		bytes = bpf_get_stack(context, cpu->frames + reserved,
				      8 * (settings.kernel_frames - reserved), 0);
	else if (!reserved)
		bytes = bpf_get_stack(context, cpu->frames, 8, 0);
	accept_kernel_frames(cpu, (bytes > 0 ? bytes : 0) + 8 * reserved);
	cpu->key.sampled = cpu->depth ? cpu->frames[0] : SAMPLED_AT_USER_PC;
}

static __always_inline void take_no_kernel_frames(struct cpu_state *cpu)
{
	accept_kernel_frames(cpu, 0);
	cpu->key.sampled = SAMPLED_AT_USER_PC;
}

/* Gives up the state, unless the walker does. */
static __always_inline void sample_probe(void *context, struct cpu_state *cpu, __u32 event,
					 enum probe_level level, __u64 weight)
{
	counters_of(cpu, event)->period_seen += weight;
	take_sample(context,
		    level == PROBE_OF_PROGRAM  ? (void *)&uprobe_walker
		    : level == PROBE_OF_KERNEL ? (void *)&probe_walker
					       : (void *)&tracepoint_walker,
		    cpu, event, weight);
	cpu->hit.sp = cpu->hit.block = 0;
	buffer_leave(cpu);
}

static __always_inline void on_counted_probe(void *context, union probe_cookie cookie,
					     enum probe_level level)
{
	__u32 event = masked(cookie.event, MAX_EVENTS);
	struct cpu_state *cpu =
		probe_is_wanted(event, level) ? enter_cpu(SAMPLING_STATES, event, true) : NULL;

	if (!cpu)
		return;

	__u64 weight = weigh_hit(cpu, context, event, cookie.arguments);

	if (weight)
		weight *= pace_hit(&cpu->paces[event], event);
	if (!weight) {
		buffer_leave(cpu);
		return;
	}
	if (level == PROBE_OF_KERNEL)
		take_kernel_frames(context, cpu, event, 0);
	else
		take_no_kernel_frames(cpu);
	sample_probe(context, cpu, event, level, weight);
}

static __always_inline void on_new_task(struct task_struct *parent, struct task_struct *child)
{
	__u32 pid = visible_id(child);

	if (child->pid == child->tgid && pid && task_is_followed(parent))
		bpf_ringbuf_output(&new_processes, &pid, sizeof(pid), 0);
}
