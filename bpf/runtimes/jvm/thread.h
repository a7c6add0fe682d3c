/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finding HotSpot's record of the sampled thread. */
#pragma once

#include "labels.h"
#include "runtimes/jvm/state.h"
#include "tasks.h"

/* The C library keeps a thread's specific data, of which that is one, beside its thread pointer. */
#define JVM_THREAD_SEARCH_BYTES 2048
#define JVM_LARGEST_STACK (1ULL << 32)
/* A thread may leave the JVM and come back as another, so it is looked for again. */
#define JVM_THREAD_GENERATIONS 8

static long jvm_try_thread(__u32 index, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 start = walk->words[2], offset = 8ULL * index;

	if (offset % RUNTIME_OBJECT_BYTES == 0)
		runtime_read_object(cpu, start + offset, RUNTIME_OBJECT_BYTES);

	__u64 thread = object_field(cpu, __u64, offset), sp = cpu->unwind.saved[SAVED_SP];

	if (thread % 8 || thread >> JVM_THREAD_BITS || thread < 16 * SMALLEST_PAGE ||
	    thread - sp < start + JVM_THREAD_SEARCH_BYTES - sp)
		return false;
	runtime_read(cpu, walk->words, 2 * sizeof(__u64),
		     thread + jvm_process_of(cpu)->layout.thread_stack);

	__u64 base = walk->words[0], size = walk->words[1];

	if (base - sp > size || size >= JVM_LARGEST_STACK || !size || (base | size) % SMALLEST_PAGE)
		return runtime_lacks_page(cpu);
	walk->thread = thread;
	return true;
}

/* Sets walk->thread, to 0 for a thread that the JVM does not know, and labels the sample. */
GLOBAL int jvm_find_thread(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	struct cpu_state *context = cpu;
	struct jvm_walk *walk = jvm_walk_of(cpu);
	const struct jvm_process *jvm = jvm_process_of(cpu);
	__u64 id = hash_word(hash_word(jvm->seed + cpu->key.task.tid, cpu->task),
			     cpu->generation / JVM_THREAD_GENERATIONS);
	__u64 label = runtime_cache_find(cpu, id), none = 2 * cpu->generation + 1;

	/* A thread that is just starting has no record yet. */
	if (!label || (label % 2 && (label != none || jvm_is_code(jvm, cpu->unwind.pc) ||
				     jvm_is_library(jvm, cpu->unwind.pc)))) {
		struct task_struct *task = (void *)cpu->task;
		struct pid *pid = BPF_CORE_READ(task, thread_pid);
		struct upid *own = upid_at(pid, BPF_CORE_READ(pid, level));

		walk->thread = 0;
		walk->words[2] =
			runtime_thread_pointer(cpu) - (ARCH_ARM64 ? JVM_THREAD_SEARCH_BYTES : 0);
		bpf_loop(JVM_THREAD_SEARCH_BYTES / 8, jvm_try_thread, &context, 0);
		if (runtime_lacks_page(cpu))
			return 0;
		label = walk->thread
				? walk->thread | (__u64)BPF_CORE_READ(own, nr) << JVM_THREAD_BITS
				: none;
		runtime_cache_add(cpu, id, label);
	}
	walk->has_thread = true;
	walk->thread = label % 2 ? 0 : label % (1ULL << JVM_THREAD_BITS);
	if (walk->thread)
		label_number(cpu, KEY_JVM_THREAD, label);
	return 0;
}
