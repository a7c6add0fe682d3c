/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Allocations. A sample is taken as the allocator returns, so its leaf is the caller. For `live` it
 * is labelled with a site, which its block keeps until it is freed; user space joins the two.
 */
#pragma once

#include "labels.h"
#include "sources/probe.h"

#define MAP_ANONYMOUS 0x20

struct allocator_call {
	__u64 sp;	      /* at its entry; 0 while there is none */
	__u64 return_address; /* 0 if a return probe will replace it */
	__u64 size, result_at, role;
	/* What the thread gave up last, which a failed realloc() gives back. */
	struct block_key freed_key;
	struct live_block freed;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct allocator_call);
} allocator_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, struct block_key);
	__type(value, struct live_block);
} live_blocks SEC(".maps");

static __always_inline __u32 heap_event(void)
{
	return masked((settings.probes.alloc_event ?: settings.probes.live_event) - 1, MAX_EVENTS);
}

static __always_inline struct block_key key_of_block(__u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return (struct block_key){ .address = address,
				   .pid = visible_id(task->group_leader),
				   .image = hash_word(task->group_leader->start_time,
						      task->self_exec_id) };
}

static __always_inline struct allocator_call *call_of_thread(__u64 flags)
{
	return bpf_task_storage_get(&allocator_calls, bpf_get_current_task_btf(), NULL, flags);
}

/* Before the allocator has it back, and can give it to another thread. */
static __always_inline bool forget_block(__u64 address)
{
	if (!settings.probes.live_event || !address)
		return false;

	struct block_key key = key_of_block(address);
	const struct live_block *block = bpf_map_lookup_elem(&live_blocks, &key);

	if (!block)
		return false;

	struct allocator_call *call = call_of_thread(BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (call) {
		call->freed_key = key;
		call->freed = *block;
	}
	bpf_map_delete_elem(&live_blocks, &key);
	return true;
}

static __always_inline void restore_block(__u64 address)
{
	struct allocator_call *call = settings.probes.live_event ? call_of_thread(0) : NULL;

	if (!call || !address || call->freed_key.address != address)
		return;

	struct block_key key = call->freed_key;
	struct live_block block = call->freed;

	call->freed_key.address = 0;
	if (bpf_map_update_elem(&live_blocks, &key, &block, BPF_ANY))
		count_drop(settings.probes.live_event - 1, DROP_TABLE_FULL);
}

/* `pc` and `sp` are those that the caller goes on with. */
static __always_inline void sample_allocation(void *context, __u64 block, __u64 size, __u64 pc,
					      __u64 sp)
{
	__u64 interval = settings.probes.heap_interval;
	struct cpu_state *cpu = probe_is_wanted(heap_event(), PROBE_OF_PROGRAM)
					? enter_cpu(SAMPLING_STATES, heap_event(), true)
					: NULL;

	if (!cpu)
		return;
	take_no_kernel_frames(cpu);
	cpu->hit.pc = pc - 1;
	cpu->hit.sp = sp;
	cpu->hit.block = block;
	sample_probe(context, cpu, heap_event(), PROBE_OF_PROGRAM,
		     size > interval ? size : interval);
}

/* A deeper call is the allocator's own business. One as deep is a tail call, and takes over. */
static __always_inline bool is_within_allocator(const struct allocator_call *call, __u64 sp)
{
	if (sp >= call->sp)
		return false;
	/* An exception may have left it. */
	return !ARCH_X86_64 || !call->return_address ||
	       read_user_word(call->sp) == call->return_address;
}

static __always_inline void on_allocator_entry(const __u64 *registers, union probe_cookie cookie)
{
	__u64 first = registers[saved_argument(0)], second = registers[saved_argument(1)];
	__u64 third = registers[saved_argument(2)], fourth = registers[saved_argument(3)];
	__u64 sp = registers[SAVED_SP], role = cookie.role, size = first;
	struct allocator_call *call = call_of_thread(probe_is_wanted(heap_event(), PROBE_OF_PROGRAM)
							     ? BPF_LOCAL_STORAGE_GET_F_CREATE
							     : 0);

	if (!call || is_within_allocator(call, sp))
		return;
	if (role == ROLE_CALLOC)
		size = first * second;
	else if (role == ROLE_MEMALIGN || role == ROLE_REALLOC)
		size = second;
	else if (role == ROLE_POSIX_MEMALIGN)
		size = third;
	else if (role == ROLE_REALLOCARRAY)
		size = second * third;
	else if (role == ROLE_MMAP)
		size = (__u32)third && fourth & MAP_ANONYMOUS ? second : 0;
	else if (role == ROLE_MREMAP)
		size = forget_block(first) ? third : 0;
	if (role == ROLE_REALLOC || role == ROLE_REALLOCARRAY)
		forget_block(first);
	call->sp = sp;
	call->return_address =
		cookie.flags & PROBE_HAS_RETURN_PROBE ? 0 : return_address_of(registers);
	call->size = size;
	call->result_at = first;
	call->role = role;
}

/* A block is picked with the chance size / interval, and then weighs the interval. */
static __always_inline bool picks_allocation(__u64 size)
{
	__u64 interval = settings.probes.heap_interval;

	return size >= interval || bpf_get_prandom_u32() * interval >> 32 < size;
}

static __always_inline void on_allocator_return(void *context, union probe_cookie cookie)
{
	const __u64 *registers = context;
	struct allocator_call *call = call_of_thread(0);
	bool has_returned = cookie.flags & PROBE_AFTER_RETURN;
	__u64 sp = registers[SAVED_SP], pc = registers[SAVED_PC], block = registers[SAVED_RESULT];

	if (!has_returned)
		sp += RETURN_ADDRESS_BYTES;
	/* With a return probe pending, the return address is the kernel's until that has fired. */
	if (!call || !call->sp || sp != call->sp + RETURN_ADDRESS_BYTES ||
	    (!has_returned && !call->return_address))
		return;
	call->sp = 0;
	if (call->role == ROLE_POSIX_MEMALIGN)
		block = (__u32)block ? 0 : read_user_word(call->result_at);
	if (block && block != -1ULL) {
		call->freed_key.address = 0;
		if (picks_allocation(call->size))
			sample_allocation(context, block, call->size,
					  has_returned ? pc : call->return_address, sp);
	} else if (call->role >= ROLE_REALLOC && call->role != ROLE_MMAP && call->size) {
		restore_block(call->result_at);
	}
}

static __always_inline void on_heap_probe(void *context, union probe_cookie cookie)
{
	const __u64 *registers = context;

	if (cookie.role == ROLE_FREE)
		forget_block(registers[saved_argument(0)]);
	else if (!settings.probes.heap_is_reported && cookie.role == ROLE_ALLOCATOR_RETURN)
		on_allocator_return(context, cookie);
	else if (!settings.probes.heap_is_reported)
		on_allocator_entry(registers, cookie);
	else if (cookie.role == ROLE_REPORT_KEPT)
		restore_block(registers[saved_argument(0)]);
	else
		sample_allocation(context, registers[saved_argument(1)],
				  registers[saved_argument(2)], return_address_of(registers),
				  registers[SAVED_SP] + RETURN_ADDRESS_BYTES);
}

/*
 * The same for one thread's allocations from one stack. A runtime's words last for one buffer, and
 * the stack of a snapshot is not known yet.
 */
GLOBAL int find_allocation_site(struct cpu_state *cpu)
{
	if (!settings.probes.live_event || !cpu)
		return 0;
	if (cpu->end == WALK_RULES_NOT_LOADED) {
		cpu->stack_id = hash_word(hash_word(settings.hash_seed, cpu->counters.sequence),
					  cpu->counters.index);
		return 0;
	}
	remember_stack(cpu);
	if (cpu->runtime_depth)
		hash_sample(cpu);
	else
		cpu->stack_id = hash_word(hash_word(cpu->last.hash, cpu->key.sampled),
					  (__u64)cpu->end << 32 | cpu->key.task.tid);
	return 0;
}

/* After the walk, and after the sample of `alloc` if there is one. */
static __always_inline bool keep_live_sample(struct cpu_state *cpu, __u64 address)
{
	struct block_key key = key_of_block(address);

	find_allocation_site(cpu);

	struct live_block block = { .site = cpu->stack_id, .weight = cpu->period };

	cpu->key.event = settings.probes.live_event - 1;
	label_number(cpu, KEY_SITE, block.site);
	if (!keep_sample(cpu))
		return false;
	if (bpf_map_update_elem(&live_blocks, &key, &block, BPF_ANY))
		count_drop(cpu->key.event, DROP_TABLE_FULL);
	return true;
}

static __always_inline void finish_uprobe(void *context)
{
	struct cpu_state *cpu = state_held_for(context);

	if (!cpu)
		return;

	__u64 block = settings.probes.live_event ? cpu->hit.block : 0;

	cpu->holder = cpu->hit.block = 0;
	walk_current_task(cpu);
	if ((!block || settings.probes.alloc_event) && !keep_sample(cpu))
		counters_of(cpu, cpu->key.event)->lost++;
	if (block && !keep_live_sample(cpu, block))
		counters_of(cpu, cpu->key.event)->lost++;
	buffer_leave(cpu);
}
