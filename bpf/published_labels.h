/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The labels that programs publish: Go's pprof labels, and OpenTelemetry's thread context. */
#pragma once

#include "label_sources.h"
#include "labels.h"

#define GO_THREAD_OF_GOROUTINE 48
#define GO_BUCKET_SLOTS 8
#define GO_BUCKET_BYTES 272
#define GO_LEAST_TAG 5
#define MOST_GO_SLOTS 64
#define GLIBC_VECTOR_STRIDE 16

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_LABEL_SOURCES);
	__type(key, __u32);
	__type(value, struct label_source);
} label_sources SEC(".maps");

struct go_string {
	__u64 address, size;
};

/* The runtime's record of a thread, if `goroutine` really is one: its first goroutine points back.
 */
static __always_inline __u64 go_thread_of(struct cpu_state *cpu, __u64 goroutine)
{
	__u64 thread = runtime_read_word(cpu, goroutine + GO_THREAD_OF_GOROUTINE);

	return thread && runtime_read_word(cpu, runtime_read_word(cpu, thread) +
							GO_THREAD_OF_GOROUTINE) == thread
		       ? thread
		       : 0;
}

/* C code has other uses for the register, and on x86 the thread-local copy serves there too. */
GLOBAL __u64 find_go_thread(struct cpu_state *cpu)
{
	if (!cpu || !settings.may_read_user)
		return 0;

	__u64 thread =
		ARCH_ARM64 ? 0
			   : go_thread_of(cpu,
					  runtime_read_word(cpu, runtime_thread_pointer(cpu) - 8));

	/* Only a walk fetches the registers. */
	if (thread || cpu->end == WALK_NO_CALL_GRAPH || cpu->end == WALK_KERNEL_ONLY)
		return thread;
	return go_thread_of(cpu, cpu->unwind.saved[saved_word_of(REG_GOROUTINE)]);
}

struct go_label_walk {
	struct cpu_state *cpu;
	__u64 items, is_slice;
};

static long add_go_label(__u32 index, struct go_label_walk *walk)
{
	struct cpu_state *cpu = walk->cpu;
	__u64 bucket = walk->items + (__u64)index / GO_BUCKET_SLOTS * GO_BUCKET_BYTES;
	__u64 slot = index % GO_BUCKET_SLOTS;
	struct go_string pair[2];
	__u8 tag;

	if (walk->is_slice) {
		runtime_read(cpu, pair, sizeof(pair), walk->items + index * sizeof(pair));
	} else {
		if (!runtime_read(cpu, &tag, 1, bucket + slot) || tag < GO_LEAST_TAG)
			return false;
		bucket += GO_BUCKET_SLOTS + slot * sizeof(*pair);
		runtime_read(cpu, &pair[0], sizeof(*pair), bucket);
		runtime_read(cpu, &pair[1], sizeof(*pair),
			     bucket + GO_BUCKET_SLOTS * sizeof(*pair));
	}
	if (!label_pair(cpu, pair[0].address, pair[0].size, pair[1].address, pair[1].size))
		return true;
	return !--cpu->labels.unread;
}

/* A set of labels never changes once a goroutine has it. */
GLOBAL int add_go_labels(struct cpu_state *cpu, const struct go_label_layout *layout)
{
	if (!cpu || !layout || !settings.may_read_user)
		return 0;

	__u64 thread = find_go_thread(cpu);
	__u64 goroutine = thread ? runtime_read_word(cpu, thread + layout->current) : 0;
	__u64 labels = goroutine ? runtime_read_word(cpu, goroutine + layout->labels) : 0;
	struct go_label_walk walk = { cpu, 0, layout->is_slice };
	__u64 header[3], slots;

	if (labels && !layout->is_slice)
		labels = runtime_read_word(cpu, labels);
	if (!labels || !runtime_read(cpu, header, sizeof(header), labels))
		return 0;
	if (layout->is_slice) {
		walk.items = header[0];
		slots = cpu->labels.unread = header[1];
	} else {
		cpu->labels.unread = header[0];
		slots = GO_BUCKET_SLOTS << (header[1] >> 8 & 15);
		walk.items = header[2];
	}
	if (cpu->labels.unread)
		bpf_loop(slots < MOST_GO_SLOTS ? slots : MOST_GO_SLOTS, add_go_label, &walk, 0);
	/* Those in a map's overflow buckets are among these. */
	if (cpu->labels.unread)
		label_number(cpu, KEY_CUT, 0);
	return 0;
}

/* 0 if the thread has not used the module yet. */
static __always_inline __u64 tls_block(struct cpu_state *cpu, const struct tls_place *place)
{
	__u64 pointer = runtime_thread_pointer(cpu);

	if (!place->module)
		return pointer;

	__u64 vector = runtime_read_word(cpu, pointer + place->vector);

	if (place->stride == GLIBC_VECTOR_STRIDE &&
	    runtime_read_word(cpu, vector - GLIBC_VECTOR_STRIDE) < place->module)
		return 0;
	pointer = runtime_read_word(cpu, vector + (__u64)place->module * place->stride);
	return pointer + 1 ? pointer : 0;
}

GLOBAL int add_thread_context(struct cpu_state *cpu, const struct tls_place *place)
{
	if (!cpu || !place || !settings.may_read_user)
		return 0;

	__u64 block = tls_block(cpu, place);
	__u64 address = block ? runtime_read_word(cpu, block + place->offset) : 0;
	struct thread_context head;

	if (address && runtime_read(cpu, &head, sizeof(head), address) && head.valid == 1)
		label_text(cpu, KEY_THREAD_CONTEXT, address, sizeof(head) + head.size);
	return 0;
}

static __always_inline void add_published_labels(struct cpu_state *cpu, struct mm_struct *mm)
{
	__u32 pid = cpu->key.task.pid; /* Linux 6.1 wants a key on the stack */
	const struct label_source *source = bpf_map_lookup_elem(&label_sources, &pid);

	if (!source || source->stack_start != BPF_CORE_READ(mm, start_stack))
		return;
	if (source->has_process_context)
		label_number(cpu, KEY_PROCESS_CONTEXT, source->stack_start);
	if (source->thread_context.is_known)
		add_thread_context(cpu, &source->thread_context);
	if (source->go.current)
		add_go_labels(cpu, &source->go);
}
