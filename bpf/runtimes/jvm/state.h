/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The state of a walk through HotSpot's frames, and the cache that spares it most reads. */
#pragma once

#include "layouts/jvm.h"
#include "runtimes/interpreter.h"

#define JVM_CACHE_BITS 15
/* Addresses on the stack that are further apart belong to no one frame. */
#define JVM_NEAR_BYTES 65536

/* All CPUs share the entries without a lock: one that is half written fails its check. */
struct jvm_entry {
	__u64 check, word, detail;
};

struct jvm_cache {
	struct jvm_entry frames[1 << JVM_CACHE_BITS]; /* by return address or Method */
	struct jvm_entry sent[1 << JVM_CACHE_BITS];   /* by compilation, or a stub's name */
};

/* It exists only with the walker. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct jvm_cache));
} jvm_cache SEC(".maps");

enum jvm_blob_kind {
	JVM_BLOB_METHOD,
	JVM_BLOB_STUB,
	JVM_BLOB_ADAPTERS,
	JVM_BLOB_DEOPTIMIZER,
};

struct jvm_blob {
	__u64 start, code, entry;
	__u64 complete; /* where its frame has been built; 0 if it does not say */
	__u64 frame_bytes;
	__u64 kind;
};

struct jvm_walk {
	__u64 slot;
	__u64 class_guard, code_guard; /* see jvm_read_guards(); 0 until then */
	__u64 thread;
	__u64 outer_anchor; /* of the Java frames beyond the native ones in hand */
	bool has_thread, met_java;
	bool follows_method; /* the last frame was one, and no stub, which may fake a call */

	/* The frame in hand. */
	__u64 word;
	struct jvm_blob blob;
	__u64 method, bytecodes; /* the latter as in jvm_bytecodes() */
	struct {
		__u64 sp, fp, pc;
	} caller; /* of a frame that is not yet or no longer built */

	/* The heap's chunk of a virtual thread's frames that is being walked, if `end` is set. */
	struct {
		__u64 object, end;
		__u64 entry; /* the carrier's frame that entered the thread */
	} chunk;

	struct jvm_record record;
	__u64 key; /* see jvm_recall_by_names() */
	__u64 parts[JVM_PARTS];
	__u64 words[3]; /* for small reads, since the BPF stack has no room */
};

static __always_inline bool jvm_is_loaded(const struct cpu_state *cpu)
{
	return cpu && walker_is_loaded(RUNTIME_JVM);
}

static __always_inline struct jvm_walk *jvm_walk_of(struct cpu_state *cpu)
{
	return runtime_scratch(cpu, struct jvm_walk);
}

static __always_inline const struct jvm_process *jvm_process_at(__u64 slot)
{
	_Static_assert(sizeof(struct jvm_process) <= sizeof(runtime_tables.processes[0]), "slot");
	return (const void *)&runtime_tables.processes[masked(slot, RUNTIME_PROCESSES)];
}

static __always_inline const struct jvm_process *jvm_process_of(struct cpu_state *cpu)
{
	return jvm_process_at(jvm_walk_of(cpu)->slot);
}

static __always_inline bool jvm_is_code(const struct jvm_process *jvm, __u64 address)
{
	return strip_authentication(address) - jvm->code_start < jvm->code_bytes;
}

/* HotSpot's own code. */
static __always_inline bool jvm_is_library(const struct jvm_process *jvm, __u64 address)
{
	return strip_authentication(address) - jvm->library_start < jvm->library_bytes;
}

static __always_inline bool jvm_is_in(const struct jvm_process *jvm, struct jvm_range range,
				      __u64 address)
{
	return address - jvm->code_start - range.offset < range.bytes;
}

static __always_inline struct jvm_cache *jvm_cache_get(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&jvm_cache, &zero);
}

static __always_inline struct jvm_entry *jvm_entry_of(struct jvm_entry *entries, __u64 key)
{
	return &entries[key * 0x9e3779b97f4a7c15ULL >> (64 - JVM_CACHE_BITS)];
}

/* An entry is found by its key alone, so that a new guard's replaces the old one's. */
static __always_inline bool jvm_recall(struct jvm_entry *entries, __u64 key, __u64 guard,
				       __u64 *word, __u64 *detail)
{
	const volatile struct jvm_entry *entry = jvm_entry_of(entries, key);

	*word = entry->word;
	*detail = entry->detail;
	return (entry->check ^ *word ^ *detail << 1) == (key ^ guard) * 0x9e3779b97f4a7c15ULL;
}

static __always_inline void jvm_remember(struct jvm_entry *entries, __u64 key, __u64 guard,
					 __u64 word, __u64 detail)
{
	*jvm_entry_of(entries, key) =
		(struct jvm_entry){ (key ^ guard) * 0x9e3779b97f4a7c15ULL ^ word ^ detail << 1,
				    word, detail };
}

/* These give 0 for what cannot be read. */
GLOBAL __u64 jvm_read(struct cpu_state *cpu, __u64 address)
{
	if (!jvm_is_loaded(cpu))
		return 0;

	__u64 *word = jvm_walk_of(cpu)->words;

	runtime_read(cpu, word, sizeof(*word), address);
	return *word;
}

GLOBAL __u64 jvm_stack_word(struct cpu_state *cpu, __u64 address)
{
	__u64 word;

	return jvm_is_loaded(cpu) && stack_read(&cpu->stack, address, &word) ? word : 0;
}

/* Of an interrupted frame. */
static __always_inline __u64 jvm_register(struct cpu_state *cpu, __u32 reg)
{
	const struct unwind_state *state = &cpu->unwind;

	return state->signal_context
		       ? jvm_stack_word(cpu, state->signal_context + 8 * signal_word_of(reg))
		       : state->saved[saved_word_of(reg)];
}

/* Goes on at a caller, which is always generated code. */
static __always_inline enum walk_end jvm_return(struct cpu_state *cpu, __u64 sp, __u64 fp,
						__u64 return_address)
{
	if (!jvm_is_code(jvm_process_of(cpu), return_address))
		return WALK_BAD_RETURN_ADDRESS;
	jit_enter_caller(cpu, sp, fp, return_address);
	return WALK_GOES_ON;
}

/* From a frame that ends, as most do, with the caller's frame pointer and return address. */
static __always_inline enum walk_end jvm_return_from(struct cpu_state *cpu, __u64 end)
{
	return jvm_return(cpu, end, jvm_stack_word(cpu, end - 16), jvm_stack_word(cpu, end - 8));
}

static __always_inline void jvm_set_caller(struct cpu_state *cpu, __u64 sp, __u64 fp, __u64 pc)
{
	struct jvm_walk *walk = jvm_walk_of(cpu);

	walk->caller.sp = sp;
	walk->caller.fp = fp;
	walk->caller.pc = pc;
}
