/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The steps of a sample, whatever prompted it: take a CPU's state, walk the stacks, count. */
#pragma once

#include <linux/perf_event.h>

#include "count.h"
#include "process_labels.h"
#include "runtimes/runtimes.h"
#include "sources/data.h"
#include "unwind/snapshot.h"

/* For a tracepoint that has no kernel instruction of its own. */
#define SAMPLED_AT_USER_PC 0
/* It passes for a kernel address until the host's stack has been walked. */
#define SAMPLED_IN_GUEST (~0ULL)

static __always_inline const volatile struct event_settings *
settings_of(const struct cpu_state *cpu)
{
	return &settings.events[masked(cpu->key.event, MAX_EVENTS)];
}

static __always_inline struct event_counters *counters_of(struct cpu_state *cpu, __u32 event)
{
	return &cpu->counters.events[masked(event, MAX_EVENTS)][masked(cpu->generation, 2)];
}

static __always_inline __u32 slice_at(__u64 time_ns)
{
	return time_ns > control.time_origin_ns
		       ? (time_ns - control.time_origin_ns) / settings.quantum_ns
		       : 0;
}

static __always_inline bool is_wanted(__u32 event, bool in_kernel)
{
	const volatile struct event_settings *kind = &settings.events[event];
	struct task_struct *task = bpf_get_current_task_btf();

	return !(in_kernel ? kind->drop_kernel : kind->drop_user) &&
	       (task->pid || kind->idle == IDLE_KEPT) && task_matches(task, kind->by_task);
}

/* Takes the result of bpf_get_stack(). A precise event's chain starts with a context marker. */
static __always_inline void accept_kernel_frames(struct cpu_state *cpu, long bytes)
{
	cpu->reused = cpu->first = cpu->first_user = cpu->depth = cpu->runtime_depth =
		cpu->kernel_cut = 0;
	cpu->in_kernel_entry = false;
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
static __always_inline void add_user_frames(struct cpu_state *cpu, struct task_struct *task)
{
	const volatile struct event_settings *event = settings_of(cpu);
	__u64 sampled = cpu->key.sampled;

	cpu->task = (__u64)task;
	cpu->first_user = cpu->depth;
	cpu->reused = 0;
	cpu->out_of_room = cpu->met_runtime = false;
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
	if ((settings.probes.timed || settings.probes.heap_interval) && cpu->hit.sp) {
		cpu->unwind.saved[SAVED_PC] = cpu->hit.pc;
		cpu->unwind.saved[SAVED_SP] = cpu->hit.sp;
		cpu->hit.sp = 0;
	}
	cpu->is_32_bit = is_32_bit_mode(cpu->unwind.saved[SAVED_MODE]);
	follow_files_limit(cpu);
	enter_address_space(cpu, task);
	if (bpf_core_field_exists(task->utask) && task->utask) {
		leave_probe_page(cpu);
		sampled = cpu->key.sampled;
	}
	if (!frame_is_kernel(sampled))
		cpu->key.sampled = frame_at(
			cpu, sampled == SAMPLED_AT_USER_PC ? cpu->unwind.saved[SAVED_PC] : sampled);
	if (!event->walker)
		return;
	if (cpu->in_kernel_entry) {
		cpu->end = WALK_KERNEL_ENTRY;
		return;
	}

	unwind_start(&cpu->unwind, task->mm->start_stack);
	if (cpu->is_32_bit || !settings.may_read_user) {
		*frame_slot(cpu, cpu->depth++) = frame_at(cpu, cpu->unwind.pc);
		cpu->end = cpu->is_32_bit ? WALK_32_BIT : WALK_UNSAFE_KERNEL;
		return;
	}
	cpu->by_frame_pointer = event->walker == WALKER_FRAME_POINTER;
	walk_user_stack(cpu, event->max_stack);
}

GLOBAL int walk_current_task(struct cpu_state *cpu)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!cpu)
		return 0;
	identify_task(&cpu->key.task, task);
	add_user_frames(cpu, task);
	if (cpu->depth > cpu->first_user)
		walk_current_runtime(cpu);
	if (wants_process_labels())
		add_process_labels(cpu);
	label_data(cpu, task);
	return 0;
}

/* Returns false if the sample was lost. */
GLOBAL int keep_sample(struct cpu_state *cpu)
{
	if (!cpu || cpu->out_of_room)
		return false;
	cpu->key.labels = 0;
	if (cpu->labels.size && !store_labels(cpu))
		return false;
	if (cpu->end == WALK_RULES_NOT_LOADED && !cpu->stack.is_remote && take_snapshot(cpu))
		return true;

	if (cpu->depth == cpu->first)
		*frame_slot(cpu, cpu->depth++) = cpu->key.sampled;
	return count_sample(cpu);
}

static __always_inline struct cpu_state *state_at(__u32 index)
{
	return bpf_map_lookup_elem(&cpus, &index);
}

static __always_inline struct cpu_state *user_space_state(void)
{
	return state_at(state_index(USER_SPACE_STATE, 0, settings.cpu_count));
}

/* NULL on a CPU that was added to the machine after we started. */
static __always_inline struct cpu_state *state_of_cpu(enum state_bank bank, __u32 number)
{
	return number < settings.cpu_count ? state_at(state_index(bank, number, settings.cpu_count))
					   : NULL;
}

/* Programs that interrupt or preempt one another on a CPU each take a level of their own. */
static __always_inline struct cpu_state *nested_state(__u32 level, __u32 number)
{
	return state_at(settings.first_nested_state + level * settings.cpu_count + number);
}

static __always_inline struct cpu_state *enter_nested(__u32 number)
{
	for (__u32 level = 0; level < MAX_NESTED_LEVELS && level < settings.nested_levels;
	     level++) {
		struct cpu_state *cpu = nested_state(level, number);

		if (cpu && buffer_enter(cpu))
			return cpu;
	}
	return NULL;
}

/* A jump to the walker keeps only the context, so that tells whose a state is. */
static __always_inline struct cpu_state *state_held_for(void *context)
{
	__u32 number = bpf_get_smp_processor_id();
	struct cpu_state *cpu = state_of_cpu(SAMPLING_STATES, number);

	for (__u32 level = 0; level < MAX_NESTED_LEVELS && level < settings.nested_levels;
	     level++) {
		if (!cpu || cpu->holder == (__u64)context)
			break;
		cpu = nested_state(level, number);
	}
	return cpu;
}

/* This CPU's state, held until buffer_leave(). Without it a wanted sample is counted as dropped. */
static __always_inline struct cpu_state *enter_cpu(enum state_bank bank, __u32 event, bool wanted)
{
	__u32 number = bpf_get_smp_processor_id();
	struct cpu_state *cpu = state_of_cpu(bank, number);

	if (!cpu) {
		__sync_fetch_and_add(&control.drops[event][DROP_UNKNOWN_CPU], wanted);
		return NULL;
	}
	if (cpu->counters.not_a_target)
		return NULL;
	if (!buffer_enter(cpu))
		cpu = bank == SAMPLING_STATES ? enter_nested(number) : NULL;
	if (!cpu) {
		__sync_fetch_and_add(&control.drops[event][DROP_NESTED], wanted);
		return NULL;
	}
	cpu->key.event = event;
	cpu->key.cpu = number;
	return cpu;
}

/*
 * The walk is a program of its own, which the sources of samples jump to. So it is verified once
 * for all events, and can be replaced by one that knows another runtime while they stay attached.
 * A jump needs programs of one type, so each type has its own.
 */
#define WALKER_SLOT(name)                              \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY); \
		__uint(max_entries, 1);                \
		__type(key, __u32);                    \
		__type(value, __u32);                  \
	} name SEC(".maps")

/*
 * The sampled instruction is in cpu->key, and any kernel frames in cpu->frames. This returns only
 * if there is no walker, which goes on with finish_sample().
 */
static __always_inline void take_sample(void *context, void *walker, struct cpu_state *cpu,
					__u32 event, __u64 period)
{
	struct event_counters *counters = counters_of(cpu, event);

	if (settings.events[event].timed) {
		counters->last_time_ns = bpf_ktime_get_ns();
		if (!counters->taken)
			counters->first_time_ns = counters->last_time_ns;
	}
	if (settings.quantum_ns)
		cpu->key.span = (struct slice_span){ slice_at(settings.events[event].timed
								      ? counters->last_time_ns
								      : bpf_ktime_get_ns()),
						     1 };
	counters->taken++;
	cpu->period = period;
	cpu->holder = (__u64)context;
	bpf_tail_call(context, walker, 0);
	cpu->holder = 0;
	counters->lost++;
}

static __always_inline void finish_sample(void *context)
{
	struct cpu_state *cpu = state_held_for(context);

	if (!cpu)
		return;
	cpu->holder = 0;
	walk_current_task(cpu);
	if (cpu->key.sampled == SAMPLED_IN_GUEST)
		cpu->key.sampled = FRAME_GUEST;
	if (!keep_sample(cpu))
		counters_of(cpu, cpu->key.event)->lost++;
	buffer_leave(cpu);
}
