/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Time off the CPU. An interval is weighed when it ends, when its length is known and the thread's
 * stack is still as it left it, so only the intervals that are picked cost a walk. User space
 * flushes the intervals that are still open at the end of each profile.
 */
#pragma once

#include "sample.h"
#include "sources/wait.h"

/* An interval this long is always kept, at its exact length. */
#define LONG_INTERVAL_NS 10000000
/* The threshold is adjusted after this many picks, or the time that twice as many should take. */
#define PICKS_PER_ROUND 16
#define MAX_REMOTE_FETCHES (16 * MAX_USER_FRAMES)
#define PHASE_BITS 24
/* Stands for the sampled instruction during the walk: a thread always intervals in the kernel. */
#define SAMPLED_IN_KERNEL (-1ULL)

struct off_cpu_interval {
	__u64 since_ns; /* 0 while the thread runs. Who changes it owns the time that it skips. */
	__u64 woken_ns; /* 0 until it wants a CPU again */
	__u32 marker;	/* how it waits until then */
	__u32 phase;	/* how far its short intervals have come towards the next pick */
	__u32 is_throttled; /* its cgroup was, when it came to want a CPU */
	/* For the event `wakeup`, which no flush cuts short. */
	__u32 wakeup_phase;
	__u64 blocked_at_ns;
};

/* Only the threads that may be targets have one. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct off_cpu_interval);
} off_cpu_intervals SEC(".maps");

WALKER_SLOT(resume_walker);

static __always_inline __u32 blocked_event(void)
{
	return masked(settings.blocked_event, MAX_EVENTS);
}

static __always_inline void begin_interval(struct off_cpu_interval *interval,
					   struct task_struct *task, __u32 state, __u64 now)
{
	interval->marker = state & TASK_UNINTERRUPTIBLE && !(state & TASK_NOLOAD)
				   ? FRAME_UNINTERRUPTIBLE
				   : FRAME_SLEEPING;
	interval->woken_ns = state == TASK_RUNNING ? now : 0;
	interval->is_throttled = state == TASK_RUNNING && is_throttled(task);
	interval->blocked_at_ns = now;
	interval->since_ns = state & TASK_DEAD ? 0 : now;
}

static __always_inline struct off_cpu_interval *add_interval(struct task_struct *task)
{
	struct off_cpu_interval first = { .phase = bpf_get_prandom_u32() % (1 << PHASE_BITS) };

	first.wakeup_phase = first.phase;
	return bpf_task_storage_get(&off_cpu_intervals, task, &first,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline void measure_interval(struct wait *wait,
					     const struct off_cpu_interval *interval,
					     const struct task_struct *task, __u64 since, __u64 now)
{
	__u64 woken = interval->woken_ns;

	woken = !woken || woken > now ? now : woken < since ? since : woken;
	*wait = (struct wait){ .blocked_ns = woken - since,
			       .runnable_ns = now - woken,
			       .runnable_kind = interval->is_throttled ? WAIT_THROTTLED : WAIT_CPU,
			       .since_ns = since,
			       .woken_ns = woken,
			       .until_ns = now,
			       .marker = interval->marker };
	/* A kernel thread that sleeps has no work: it is idle, and nothing waits for it. */
	if (!settings.keep_idle && task->flags & PF_KTHREAD && wait->marker == FRAME_SLEEPING)
		wait->blocked_ns = 0;
}

/*
 * Short intervals are laid end to end, and one is picked at every threshold's length, with that as
 * its weight. That is without bias, and keeps each thread's sum right to within one threshold.
 */
static __always_inline __u64 weigh(__u32 *phase, __u64 ns, __u64 threshold_ns)
{
	if (ns >= threshold_ns)
		return ns;
	*phase += (ns << PHASE_BITS) / threshold_ns;
	if (*phase < 1 << PHASE_BITS)
		return 0;
	*phase %= 1 << PHASE_BITS;
	return threshold_ns;
}

/* Raises the threshold while this CPU picks faster than the event's rate, and lowers it after. */
static __always_inline __u64 steer_threshold(struct pace *pace, __u64 now)
{
	const volatile struct event_settings *event = &settings.events[blocked_event()];
	__u64 interval_ns = event->interval_ns ?: event->period, elapsed = now - pace->time_ns;

	if (interval_ns > LONG_INTERVAL_NS)
		interval_ns = LONG_INTERVAL_NS;
	if (pace->hits < PICKS_PER_ROUND && elapsed < 2 * PICKS_PER_ROUND * interval_ns)
		return pace->period;

	__u64 threshold = pace->period * pace->hits * interval_ns / (elapsed + 1);

	threshold = threshold < interval_ns	   ? interval_ns
		    : threshold > LONG_INTERVAL_NS ? LONG_INTERVAL_NS
						   : threshold;
	*pace = (struct pace){ .period = threshold, .time_ns = now };
	return threshold;
}

/* The slices that it mostly covers; of a short wait, the one that holds its middle. */
static __always_inline struct slice_span span_of_wait(__u64 since, __u64 until)
{
	__u32 first = slice_at(since + settings.quantum_ns / 2);
	__u32 end = slice_at(until + settings.quantum_ns / 2);

	return first == end ? (struct slice_span){ slice_at(since / 2 + until / 2), 1 }
			    : (struct slice_span){ first, end - first };
}

GLOBAL int keep_wait_part(struct cpu_state *cpu, __u64 marker, __u64 ns)
{
	if (!cpu || !ns)
		return 0;

	struct event_counters *counters = counters_of(cpu, blocked_event());
	__u64 depth = cpu->depth;

	if (settings.events[blocked_event()].timed) {
		counters->last_time_ns = bpf_ktime_get_ns();
		if (!counters->taken || cpu->wait.since_ns < counters->first_time_ns)
			counters->first_time_ns = cpu->wait.since_ns;
	}
	counters->taken++;
	counters->blocked_ns += ns;
	if (settings.quantum_ns && marker == FRAME_RUNNABLE)
		cpu->key.span = span_of_wait(cpu->wait.woken_ns, cpu->wait.until_ns);
	else if (settings.quantum_ns)
		cpu->key.span = span_of_wait(cpu->wait.since_ns, cpu->wait.woken_ns);
	cpu->key.sampled = marker;
	cpu->period = ns;
	if (!keep_sample(cpu))
		counters->lost++;
	cpu->depth = depth;
	return 0;
}

/* Counts cpu->wait under the stack that was just walked, which is that of `task` or unknown. */
static __always_inline void keep_wait(struct cpu_state *cpu, struct task_struct *task,
				      bool is_known)
{
	__u64 common_labels = cpu->labels.size;

	if (cpu->wait.blocked_ns && is_known)
		label_wait(cpu, task);
	else if (cpu->wait.blocked_ns)
		label_number(cpu, KEY_WAIT, WAIT_OTHER);
	keep_wait_part(cpu, cpu->wait.marker, cpu->wait.blocked_ns);
	cpu->labels.size = common_labels;
	label_number(cpu, KEY_WAIT, cpu->wait.runnable_kind);
	keep_wait_part(cpu, FRAME_RUNNABLE, cpu->wait.runnable_ns);
	cpu->wait.blocked_ns = cpu->wait.runnable_ns = 0;
}

static __always_inline bool has_wait(const struct cpu_state *cpu)
{
	return cpu->wait.blocked_ns | cpu->wait.runnable_ns;
}

/* The kernel skips a kprobe while the CPU is in other BPF work. The time still counts. */
static __always_inline void keep_wait_without_stack(struct task_struct *task)
{
	struct cpu_state *cpu = enter_cpu(SWITCHING_STATES, blocked_event(), true);

	if (!cpu)
		return;
	identify_task(&cpu->key.task, task);
	accept_kernel_frames(cpu, 0);
	cpu->out_of_room = false;
	cpu->end = WALK_STACK_UNAVAILABLE;
	keep_wait(cpu, task, false);
	buffer_leave(cpu);
}

static __always_inline void on_fork(struct task_struct *parent, struct task_struct *child)
{
	/* No flush would reach a task outside our pid namespace. */
	bool wanted = settings.blocked_by_task ? task_is_followed(parent) : visible_id(child);
	struct off_cpu_interval *interval = wanted ? add_interval(child) : NULL;

	if (interval)
		begin_interval(interval, child, TASK_RUNNING, bpf_ktime_get_ns());
}

static __always_inline void on_wakeup(struct task_struct *task)
{
	struct off_cpu_interval *interval = bpf_task_storage_get(&off_cpu_intervals, task, NULL, 0);

	if (!interval || interval->woken_ns)
		return;
	interval->woken_ns = bpf_ktime_get_ns();
	interval->is_throttled = is_throttled(task);
}

static __always_inline void end_interval(struct cpu_state *cpu, struct off_cpu_interval *interval,
					 struct task_struct *task, __u64 since, __u64 now)
{
	struct pace *pace = &cpu->paces[blocked_event()];
	__u64 threshold_ns = steer_threshold(pace, now);

	measure_interval(&cpu->wait, interval, task, since, now);
	cpu->wait.blocked_ns = weigh(&interval->phase, cpu->wait.blocked_ns, threshold_ns);
	cpu->wait.runnable_ns = weigh(&interval->phase, cpu->wait.runnable_ns, threshold_ns);
	if (has_wait(cpu) && task_is_target(task, settings.blocked_by_task))
		pace->hits++;
	else
		cpu->wait.blocked_ns = cpu->wait.runnable_ns = 0;
}

/* The next thread's memory is out of reach here, so its wait is left for on_resume(). */
static __always_inline void on_switch(bool preempted, struct task_struct *previous,
				      struct task_struct *next, __u32 state)
{
	struct off_cpu_interval *leaving =
		bpf_task_storage_get(&off_cpu_intervals, previous, NULL, 0);
	struct off_cpu_interval *arriving = bpf_task_storage_get(&off_cpu_intervals, next, NULL, 0);
	bool leaves = leaving;

	/* Or the compiler ORs the two pointers, which older verifiers forbid. */
	opaque(leaves);
	if (!leaves && !arriving)
		return;

	struct cpu_state *cpu = state_of_cpu(SWITCHING_STATES, bpf_get_smp_processor_id());
	__u64 now = bpf_ktime_get_ns();

	if (cpu && has_wait(cpu))
		keep_wait_without_stack(previous);
	/* A pending signal keeps a thread runnable, whatever state it asked for. */
	if (leaving)
		begin_interval(
			leaving, previous,
			preempted || previous->__state == TASK_RUNNING ? TASK_RUNNING : state, now);
	if (!arriving)
		return;

	__u64 since = __sync_lock_test_and_set(&arriving->since_ns, 0);

	if (!since || since >= now || !control.tracing)
		return;
	if (!cpu)
		__sync_fetch_and_add(&control.drops[blocked_event()][DROP_UNKNOWN_CPU], 1);
	else if (!cpu->counters.not_a_target)
		end_interval(cpu, arriving, next, since, now);
}

static __always_inline __u32 kernel_stack_bytes(void)
{
	const volatile struct event_settings *event = &settings.events[blocked_event()];

	return event->walker && !event->drop_kernel ? 8 * settings.kernel_frames : 0;
}

static __always_inline void on_resume(void *context)
{
	struct cpu_state *cpu = state_of_cpu(SWITCHING_STATES, bpf_get_smp_processor_id());

	if (!cpu || !has_wait(cpu) || !enter_cpu(SWITCHING_STATES, blocked_event(), true))
		return;
	accept_kernel_frames(cpu, bpf_get_stack(context, cpu->frames, kernel_stack_bytes(), 0));
	cpu->key.sampled = SAMPLED_IN_KERNEL;
	bpf_tail_call(context, &resume_walker, 0);
	buffer_leave(cpu);
}

static __always_inline void finish_resume(void)
{
	struct cpu_state *cpu = state_of_cpu(SWITCHING_STATES, bpf_get_smp_processor_id());

	if (!cpu)
		return;
	walk_current_task(cpu);
	keep_wait(cpu, bpf_get_current_task_btf(), true);
	buffer_leave(cpu);
}

/* Walks as far as the pages that have been fetched allow, and fetches the one that was missing. */
static long walk_remote(__u32 attempt, struct walk_context *walk)
{
	if (attempt)
		continue_walk(walk->cpu);
	else
		add_user_frames(walk->cpu, walk->remote_task);
	return !remote_pages_fetch(walk->remote_task);
}

/* Returns false if user space must drain first, to make room or to load rules. */
static __always_inline bool walk_blocked_task(struct cpu_state *cpu, struct task_struct *task)
{
	struct walk_context walk = { cpu, task };

	if (*buffer_claimed(cpu) > settings.buffer_bytes / 2 && !control.flush_is_last)
		return false;
	identify_task(&cpu->key.task, task);
	accept_kernel_frames(cpu, bpf_get_task_stack(task, cpu->frames, kernel_stack_bytes(), 0));
	cpu->key.sampled = SAMPLED_IN_KERNEL;
	cpu->stack.is_remote = true;
	remote_pages_forget();
	bpf_loop(MAX_REMOTE_FETCHES, walk_remote, &walk, 0);
	if (cpu->end == WALK_RULES_NOT_LOADED && !control.flush_is_last) {
		ask_for_chunk(cpu);
		return false;
	}
	if (cpu->depth > cpu->first_user)
		walk_runtime(cpu, task, true);
	add_remote_process_labels(&walk);
	return !cpu->out_of_room || control.flush_is_last;
}

/* Counts a thread's open interval up to control.flush_ns, unless the thread runs meanwhile. */
static __always_inline void flush_interval(struct off_cpu_interval *interval,
					   struct task_struct *task, __u64 since)
{
	const struct cpu_state *home = state_of_cpu(SAMPLING_STATES, task->thread_info.cpu);
	struct cpu_state *cpu = user_space_state();
	__u64 until = control.flush_ns;

	if (!cpu)
		return;
	measure_interval(&cpu->wait, interval, task, since, until);
	if (!has_wait(cpu) || (home && home->counters.not_a_target) ||
	    !task_is_target(task, settings.blocked_by_task)) {
		__sync_val_compare_and_swap(&interval->since_ns, since, until);
		return;
	}
	buffer_enter(cpu);
	cpu->key.event = blocked_event();
	cpu->key.cpu = task->thread_info.cpu;
	if (!walk_blocked_task(cpu, task))
		control.flush_deferred++;
	else if (__sync_val_compare_and_swap(&interval->since_ns, since, until) == since)
		keep_wait(cpu, task, true);
	buffer_leave(cpu);
}

static __always_inline bool is_running(const struct task_struct *task)
{
	return bpf_core_field_exists(task->on_cpu) ? task->on_cpu
						   : task == bpf_get_current_task_btf();
}

static __always_inline void flush_task(struct task_struct *task)
{
	if (task->exit_state || (settings.blocked_by_task && !task_is_listed_or_descends(task)))
		return;

	struct off_cpu_interval *interval = add_interval(task);

	if (!interval)
		return;

	__u64 since = interval->since_ns;

	/* If it is running after all, its next switch corrects this. */
	if (control.flush_is_first)
		begin_interval(interval, task, task->__state, control.flush_ns);
	else if (since && since < control.flush_ns && !is_running(task))
		flush_interval(interval, task, since);
}
