/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The frames of a virtual thread. After it has waited, only its newest come back to its carrier's
 * stack. The others stay in chunks in the heap, where pointers into the stack are relative.
 */
#pragma once

#include "runtimes/jvm/state.h"

/* The frame of Continuation.enterSpecial starts with a ContinuationEntry. */
#define JVM_ENTER_FRAME_BYTES 80
#define JVM_EMPTY_CHUNKS 3

static __always_inline __u64 jvm_read_oop(struct cpu_state *cpu, __u64 address)
{
	const struct jvm_process *jvm = jvm_process_of(cpu);
	__u64 word = jvm_read(cpu, address);

	if (jvm->layout.oop_bytes == sizeof(word))
		return word;
	return (__u32)word ? jvm->oop_base + ((__u64)(__u32)word << jvm->layout.oop_shift % 8) : 0;
}

/* Goes on in the carrier's frames, and marks that some of the thread's are missing if they are. */
static __always_inline enum walk_end jvm_leave_continuation(struct cpu_state *cpu, bool is_whole)
{
	struct jvm_walk *walk = jvm_walk_of(cpu);

	walk->chunk.end = 0;
	if (!is_whole && jit_push_frame(cpu, FRAME_TRUNCATED, walk->chunk.entry))
		return WALK_MAX_STACK;
	return jvm_return_from(cpu, walk->chunk.entry + JVM_ENTER_FRAME_BYTES);
}

/* For a frame of a chunk whose return address is below `sp`, and which ends at `unextended_sp`. */
static __always_inline enum walk_end jvm_enter_frozen(struct cpu_state *cpu, __u64 sp,
						      __u64 unextended_sp)
{
	if (jvm_return(cpu, unextended_sp, sp - 16 + 8 * jvm_stack_word(cpu, sp - 16),
		       jvm_stack_word(cpu, sp - 8)))
		return jvm_leave_continuation(cpu, false);
	return WALK_GOES_ON;
}

/* `holder` is the address of a reference to a chunk. */
static __always_inline enum walk_end jvm_enter_chunk(struct cpu_state *cpu, __u64 holder)
{
	const struct jvm_layout *layout = &jvm_process_of(cpu)->layout;
	struct jvm_walk *walk = jvm_walk_of(cpu);

	for (int i = 0; i < JVM_EMPTY_CHUNKS && layout->chunk_frames; i++) {
		__u64 chunk = walk->chunk.object = jvm_read_oop(cpu, holder);

		/* There would be no barrier without more frames. */
		if (!chunk)
			return jvm_leave_continuation(cpu, walk->chunk.end);
		if (!runtime_read_object(cpu, chunk, layout->chunk_frames))
			break;

		__u64 sp = object_field(cpu, __u32, layout->chunk_sp);
		__u64 size = object_field(cpu, __u32, layout->chunk_size);
		__u64 bottom = object_field(cpu, __u32, layout->chunk_bottom);

		if (layout->chunk_bottom_is_argsize)
			bottom = size - bottom;
		if (bottom > size || sp > size)
			break;
		if (sp < bottom) {
			walk->chunk.end = chunk + layout->chunk_frames + 8 * bottom;
			sp = chunk + layout->chunk_frames + 8 * sp;
			return jvm_enter_frozen(cpu, sp, sp);
		}
		holder = chunk + layout->chunk_parent;
	}
	return jvm_leave_continuation(cpu, false);
}

/*
 * From the barrier that the oldest frame on the stack returns to, whose first instruction says
 * where the Thread keeps the ContinuationEntry; or with 0, from a frame of a chunk.
 */
GLOBAL int jvm_leave_frozen(struct cpu_state *cpu, __u64 entry_offset)
{
	if (!jvm_is_loaded(cpu))
		return WALK_UNREADABLE_STACK;

	const struct jvm_process *jvm = jvm_process_of(cpu);
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 holder = walk->chunk.object + jvm->layout.chunk_parent, fp = cpu->unwind.fp;

	if (entry_offset) {
		walk->chunk.entry = jvm_read(cpu, walk->thread + entry_offset);
		if (walk->chunk.entry - cpu->unwind.sp > JVM_NEAR_BYTES)
			return WALK_BAD_STACK_POINTER;
		/* The Continuation follows the outer entry, which a virtual thread does not have.
		 */
		holder = (jvm_stack_word(cpu, walk->chunk.entry + 8)
				  ?: jvm_stack_word(cpu, walk->chunk.entry + 16)) +
			 jvm->layout.continuation_tail;
	} else if (jvm_is_in(jvm, jvm->interpreter, cpu->unwind.pc)) {
		/* The slot above the bytecode's has the place of the first local, its last word. */
		__u64 last = fp + 8 * jvm_stack_word(cpu, fp - jvm->layout.bytecode_slot + 8);

		if (last + 8 < walk->chunk.end)
			return jvm_enter_frozen(cpu, fp + 16,
						fp + 8 * jvm_stack_word(cpu, fp - CALLER_SP_SLOT));
	} else {
		__u64 end = cpu->unwind.sp + walk->blob.frame_bytes;

		if (end + 16 < walk->chunk.end)
			return jvm_enter_frozen(cpu, end, end);
	}
	return jvm_enter_chunk(cpu, holder);
}
