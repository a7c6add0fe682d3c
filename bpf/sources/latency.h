/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The time from a call to its return. In a program the probes are on the instructions that return,
 * and calls are paired by their place on the stack. The kernel's return probes would replace the
 * return address, which kills a program that throws an exception or moves its stack.
 */
#pragma once

#include "labels.h"
#include "sources/probe.h"

/* Each power of two has 1 << this buckets. */
#define LATENCY_BUCKET_BITS 4
/* Of `stack.hi` in Go's `g`. */
#define GO_STACK_TOP_OFFSET 8

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 17);
	__type(key, struct call_key);
	__type(value, struct open_call);
} open_calls SEC(".maps");

struct caller_totals {
	__u64 counted_ns;
	__u64 depth; /* of calls in the kernel */
};

/* Those of threads that have gone are evicted in time. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 15);
	__type(key, struct call_key);
	__type(value, struct caller_totals);
} call_totals SEC(".maps");

static __always_inline struct call_key
owner_of_call(const __u64 *registers, union probe_cookie cookie, enum probe_level level)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call_key key = { .owner = hash_word(task->start_time, bpf_get_current_task()),
				.pid = visible_id(task->group_leader),
				.event = cookie.event };

	if (level == PROBE_OF_PROGRAM && cookie.flags & PROBE_IN_GO)
		key.owner = registers[SAVED_GOROUTINE];
	return key;
}

/* Go moves a stack as it grows, but keeps each frame's distance from its top. */
static __always_inline __u64 place_of_call(const __u64 *registers, union probe_cookie cookie)
{
	__u64 sp = registers[SAVED_SP];

	return cookie.flags & PROBE_IN_GO
		       ? read_user_word(registers[SAVED_GOROUTINE] + GO_STACK_TOP_OFFSET) - sp
		       : sp;
}

static __always_inline void on_call(void *context, union probe_cookie cookie,
				    enum probe_level level)
{
	const __u64 *registers = context;

	if (!probe_is_wanted(masked(cookie.event, MAX_EVENTS), level))
		return;

	struct call_key key = owner_of_call(registers, cookie, level);
	struct caller_totals *totals = bpf_map_lookup_elem(&call_totals, &key);
	struct open_call call = { 0 };

	if (!totals) {
		bpf_map_update_elem(&call_totals, &key, &call, BPF_NOEXIST);
		totals = bpf_map_lookup_elem(&call_totals, &key);
	}
	if (totals)
		call.counted_ns = totals->counted_ns;
	if (level == PROBE_OF_PROGRAM) {
		key.place = place_of_call(registers, cookie);
		call.entry = registers[SAVED_PC];
		call.return_address = return_address_of(registers);
	} else if (level == PROBE_OF_KERNEL) {
		key.place = totals ? ++totals->depth : 0;
		call.entry = bpf_get_func_ip(context);
	}

	struct open_call *earlier = bpf_map_lookup_elem(&open_calls, &key);

	if (earlier && cookie.flags & PROBE_IS_LOOP_HEAD &&
	    earlier->return_address == call.return_address)
		return;
	call.start_ns = bpf_ktime_get_ns();
	if (earlier) {
		count_drop(cookie.event, DROP_NO_RETURN);
		*earlier = call;
	} else if (bpf_map_update_elem(&open_calls, &key, &call, BPF_ANY)) {
		count_drop(cookie.event, DROP_TABLE_FULL);
	}
}

/* The middle of the bucket, which is within 1/32 of any time in it. */
static __always_inline __u64 latency_bucket(__u64 ns)
{
	__u64 below = ns;

	for (int shift = 1; shift < 64; shift *= 2)
		below |= below >> shift;
	below >>= LATENCY_BUCKET_BITS + 1;
	return (ns & ~below) + (below + 1) / 2;
}

static __always_inline void on_return(void *context, union probe_cookie cookie,
				      enum probe_level level)
{
	const __u64 *registers = context;
	__u32 event = masked(cookie.event, MAX_EVENTS);
	bool has_returned = cookie.flags & PROBE_AFTER_RETURN;
	struct call_key key = owner_of_call(registers, cookie, level);
	struct caller_totals *totals = bpf_map_lookup_elem(&call_totals, &key);

	if (level == PROBE_OF_PROGRAM)
		key.place = place_of_call(registers, cookie) -
			    (has_returned ? RETURN_ADDRESS_BYTES : 0);
	else if (level == PROBE_OF_KERNEL && totals && totals->depth)
		key.place = totals->depth--;

	const struct open_call *open = bpf_map_lookup_elem(&open_calls, &key);

	if (!open)
		return;

	struct open_call call = *open;
	__u64 ns = bpf_ktime_get_ns() - call.start_ns, own_ns = ns;

	bpf_map_delete_elem(&open_calls, &key);
	if (!control.tracing)
		return;
	/* The call was abandoned, and this is another function that ends in the same code. */
	if (level == PROBE_OF_PROGRAM &&
	    call.return_address !=
		    (has_returned ? registers[SAVED_PC] : return_address_of(registers))) {
		count_drop(event, DROP_NO_RETURN);
		return;
	}
	if (ns < settings.probes.min_latency_ns)
		return;
	/* Calls within this one have been counted under their own stacks. */
	if (totals) {
		if (totals->counted_ns > call.counted_ns)
			own_ns -= totals->counted_ns - call.counted_ns;
		if ((__s64)own_ns <= 0)
			own_ns = 1;
		totals->counted_ns += own_ns;
	}

	struct cpu_state *cpu = enter_cpu(SAMPLING_STATES, event, true);

	if (!cpu)
		return;
	label_number(cpu, KEY_LATENCY, latency_bucket(ns));
	if (level == PROBE_OF_KERNEL) {
		cpu->frames[0] = call.entry;
		take_kernel_frames(context, cpu, event, 1);
	} else {
		take_no_kernel_frames(cpu);
	}
	/* Until it returns, the registers that a walk needs are again those of the entry. */
	if (level == PROBE_OF_PROGRAM) {
		cpu->key.sampled = call.entry;
		cpu->hit.pc = has_returned ? call.return_address - 1 : call.entry;
		cpu->hit.sp = registers[SAVED_SP];
	}
	sample_probe(context, cpu, event, level, own_ns);
}

static __always_inline void on_timed_probe(void *context, union probe_cookie cookie,
					   enum probe_level level)
{
	if (cookie.role == ROLE_CALL)
		on_call(context, cookie, level);
	else
		on_return(context, cookie, level);
}
