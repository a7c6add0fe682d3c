/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* HotSpot's frames, which lie among the native ones. docs/runtimes.md says how they are found. */
#pragma once

#include "runtimes/jvm/code.h"
#include "runtimes/jvm/thread.h"
#if ARCH_ARM64
#include "runtimes/jvm/top_arm64.h"
#else
#include "runtimes/jvm/top_x86.h"
#endif
#include "runtimes/jvm/continuation.h"

#define JVM_FRAMES_PER_BATCH 8
/* Compiled code may push so many words, around a call to the JVM or for a moment. */
#define JVM_EXTRA_WORDS 6

/* User space looks for a JVM at a drain. It may find none, so this asks only once for each sign. */
static __always_inline void jvm_wake_for_process(struct cpu_state *cpu, bool is_anonymous)
{
	__u64 id = hash_word(cpu->unwind.initial_sp + cpu->key.task.pid, is_anonymous);

	if (!runtime_cache_find(cpu, id)) {
		runtime_cache_add(cpu, id, true);
		wake_collector(cpu);
	}
}

/* Tells user space of a process that it must read, once in each buffer. */
static __always_inline void jvm_announce(struct cpu_state *cpu)
{
	if (runtime_cache_find(cpu, cpu->runtime.code_seed))
		return;

	struct jvm_record *record =
		buffer_at(cpu, buffer_reserve(cpu, RECORD_CODE, sizeof(*record)));

	if (!record)
		return;
	record->kind = RUNTIME_JVM;
	record->type = JVM_PROCESS;
	record->pid = cpu->key.task.pid;
	record->method = cpu->runtime.binding.loop;
	runtime_cache_add(cpu, cpu->runtime.code_seed, true);
}

GLOBAL int jvm_enter(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu) || !cpu->key.task.pid)
		return false;

	struct jvm_walk *walk = jvm_walk_of(cpu);

	for (__u32 way = 0; way < JVM_SLOT_WAYS; way++) {
		const struct jvm_process *jvm = jvm_process_at(cpu->key.task.pid + way);

		if (jvm->pid != cpu->key.task.pid || jvm->stack_start != cpu->unwind.initial_sp)
			continue;
		walk->slot = cpu->key.task.pid + way;
		walk->class_guard = walk->outer_anchor = walk->chunk.end = 0;
		walk->has_thread = walk->met_java = walk->follows_method = false;
		return jvm->code_bytes != 0;
	}

	bool is_anonymous = cpu->key.sampled >> 62 == FRAME_ANONYMOUS >> 62;

	if (cpu->runtime.binding.kind == RUNTIME_JVM)
		jvm_announce(cpu);
	if (cpu->runtime.binding.kind == RUNTIME_JVM || is_anonymous)
		jvm_wake_for_process(cpu, is_anonymous);
	return false;
}

/* Lets later samples reuse the frame in hand, whose last word is below `end`. */
static __always_inline void jvm_note_step(struct cpu_state *cpu, __u64 end, __u64 caller_sp,
					  __u32 check)
{
	const struct unwind_state *state = &cpu->unwind;
	struct walk_step *step = step_of(cpu, cpu->depth - 1);
	__s64 size = caller_sp - (check ? end - 16 : state->sp);

	if (state->interrupted || size < 16 || size > 32767)
		return;
	*step = (struct walk_step){ state->pc,
				    { .cfa_offset = check ? -size : size,
				      .ra_slot = end - 8 - caller_sp,
				      .fp_slot = end - 16 - caller_sp } };
	set_step_check(step, check);
}

/* One frame that the cache has. Changes nothing if it returns false. */
static __always_inline bool jvm_known_frame(struct cpu_state *cpu, const struct jvm_process *jvm,
					    struct jvm_cache *cache)
{
	struct jvm_walk *walk = jvm_walk_of(cpu);
	struct unwind_state *state = &cpu->unwind;
	__u64 word, detail, end, sp, pc;
	__u32 check = 0;

	if (jvm_is_in(jvm, jvm->interpreter, state->pc)) {
		if (state->interrupted || unwind_recover(&cpu->stack, &state->fp, &state->fp_at) ||
		    state->fp < state->sp ||
		    !stack_read(&cpu->stack, state->fp - jvm->layout.bytecode_slot, &pc) ||
		    !stack_read(&cpu->stack, state->fp - METHOD_SLOT, &word) ||
		    !stack_read(&cpu->stack, state->fp - CALLER_SP_SLOT, &sp))
			return false;
		check = interpreted_check(sp, word, pc);
		if (!jvm_recall(cache->frames, word, walk->class_guard, &word, &detail) ||
		    (jvm_bytecode_index(detail, pc) == JVM_NO_PLACE &&
		     !jvm_is_native_frame(detail, pc)))
			return false;
		word |= jvm_bytecode_index(detail, pc);
		end = state->fp + 16;
	} else {
		if (!jvm_recall(cache->frames, jvm_frame_key(state), walk->code_guard, &word,
				&detail))
			return false;
		sp = end = state->sp + detail;
	}
	if (!stack_read(&cpu->stack, end - 8, &pc) || !jvm_is_code(jvm, pc) ||
	    jit_push_frame(cpu, word, state->sp))
		return false;
	jvm_note_step(cpu, end, sp, check);
	walk->follows_method = true;
	unwind_enter_caller(state, sp, pc);
	state->fp_at = end - 16;
	state->bx_at = REGISTER_LOST;
	return true;
}

/* Frames that need no read but of the stack, which is most of a walk. */
GLOBAL int jvm_known_frames(struct cpu_state *cpu)
{
	struct jvm_cache *cache = jvm_is_loaded(cpu) ? jvm_cache_get() : NULL;

	if (!cache || jvm_process_of(cpu)->layout.hides_collections)
		return NEXT_IS_UNCOMMON;

	const struct jvm_process *jvm = jvm_process_of(cpu);

	for (int i = 0; i < JVM_FRAMES_PER_BATCH; i++) {
		if (!cpu->unwind.interrupted &&
		    is_known_caller(cpu, cpu->unwind.pc, cpu->unwind.sp))
			return NEXT_IS_KNOWN;
		if (!jvm_known_frame(cpu, jvm, cache))
			return NEXT_IS_UNCOMMON;
	}
	return MORE_MAY_FOLLOW;
}

/* A frame that cannot be named ends the walk. */
static __always_inline enum walk_end jvm_give_up(struct cpu_state *cpu)
{
	if (jvm_walk_of(cpu)->chunk.end)
		return jvm_leave_continuation(cpu, false);
	return jit_push_frame(cpu, JVM_UNKNOWN_WORD, cpu->unwind.sp) ?: WALK_BAD_RETURN_ADDRESS;
}

static __always_inline enum walk_end jvm_return_to_caller(struct cpu_state *cpu)
{
	const struct jvm_walk *walk = jvm_walk_of(cpu);

	return jvm_return(cpu, walk->caller.sp, walk->caller.fp, walk->caller.pc);
}

/* Adds to walk->word. A frame whose bytecode is not its method's is none. */
static __always_inline bool jvm_place_interpreted(struct cpu_state *cpu)
{
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 saved =
		jvm_stack_word(cpu, cpu->unwind.fp - jvm_process_of(cpu)->layout.bytecode_slot);
	__u64 count = walk->bytecodes >> 48;
	/* Java 8 holds the index itself during a collection. */
	__u64 index = saved && saved < count && jvm_process_of(cpu)->layout.version == 8
			      ? saved
			      : jvm_bytecode_index(walk->bytecodes, saved);

	if (index == JVM_NO_PLACE && !jvm_is_native_frame(walk->bytecodes, saved))
		return false;
	if (cpu->unwind.interrupted) {
		saved = jvm_bytecode_index(walk->bytecodes,
					   jvm_register(cpu, JVM_BYTECODE_REGISTER));
		index = saved == JVM_NO_PLACE ? index : saved;
	}
	walk->word |= index;
	return true;
}

static __always_inline enum walk_end jvm_interpreted_frame(struct cpu_state *cpu)
{
	struct jvm_walk *walk = jvm_walk_of(cpu);

	walk->method = 0;
	walk->follows_method = true;
	if (cpu->unwind.interrupted)
		jvm_top_interpreted(cpu);
	if (walk->caller.sp) {
		if (!walk->method && jvm_return_to_caller(cpu) == WALK_GOES_ON)
			return WALK_GOES_ON;
		if (!jvm_find_method(cpu))
			return jvm_give_up(cpu);
		return jit_push_frame(cpu, walk->word, cpu->unwind.sp) ?: jvm_return_to_caller(cpu);
	}
	if (cpu->unwind.fp < cpu->unwind.sp || cpu->unwind.fp % 8)
		return jvm_give_up(cpu);
	walk->method = jvm_stack_word(cpu, cpu->unwind.fp - METHOD_SLOT);
	if (!jvm_find_method(cpu) || !jvm_place_interpreted(cpu))
		return jvm_give_up(cpu);
	if (jit_push_frame(cpu, walk->word, cpu->unwind.sp))
		return WALK_MAX_STACK;
	if (walk->chunk.end)
		return jvm_leave_frozen(cpu, 0);
	walk->caller.sp = jvm_stack_word(cpu, cpu->unwind.fp - CALLER_SP_SLOT);
	walk->caller.fp = jvm_stack_word(cpu, cpu->unwind.fp);
	walk->caller.pc = jvm_stack_word(cpu, cpu->unwind.fp + 8);
	return jvm_return_to_caller(cpu);
}

/* From a blob's whole frame. `is_exact` says that nothing else can have been pushed. */
GLOBAL int jvm_leave_blob(struct cpu_state *cpu, int is_exact)
{
	if (!jvm_is_loaded(cpu))
		return WALK_UNREADABLE_STACK;

	const struct jvm_process *jvm = jvm_process_of(cpu);
	const struct jvm_blob *blob = &jvm_walk_of(cpu)->blob;
	__u64 end = cpu->unwind.sp + blob->frame_bytes;

	/* Around a call to the JVM, it pushes the return address. */
	if (ARCH_ARM64 && !is_exact &&
	    jvm_stack_word(cpu, cpu->unwind.sp + 8) == cpu->unwind.pc + 1)
		end += 16;
	if (blob->kind != JVM_BLOB_METHOD && (!blob->frame_bytes || cpu->unwind.sp_unknown ||
					      !jvm_is_code(jvm, jvm_stack_word(cpu, end - 8)))) {
		if (cpu->unwind.fp - cpu->unwind.sp >= JVM_NEAR_BYTES)
			return WALK_BAD_FRAME_POINTER;
		end = cpu->unwind.fp + 16;
	} else if (cpu->unwind.sp_unknown || !blob->frame_bytes) {
		return WALK_UNSUPPORTED_RULE;
	}
	for (int i = 0;
	     i < JVM_EXTRA_WORDS && !is_exact && !jvm_is_code(jvm, jvm_stack_word(cpu, end - 8));
	     i++)
		end += 8;
	/* The interpreted frames that replace a compiled one are filled in only after this call. */
	if (blob->kind == JVM_BLOB_DEOPTIMIZER &&
	    jvm_is_in(jvm, jvm->interpreter, jvm_stack_word(cpu, end - 8)))
		return WALK_INTERPRETER_CUT;
	return jvm_return_from(cpu, end);
}

/* The JVM calls some stubs itself. */
static __always_inline enum walk_end jvm_return_to_native(struct cpu_state *cpu)
{
	struct jvm_walk *walk = jvm_walk_of(cpu);

	walk->met_java = false;
	jit_enter_caller(cpu, walk->caller.sp, walk->caller.fp, walk->caller.pc);
	return WALK_GOES_ON;
}

static __always_inline enum walk_end jvm_blob_frame(struct cpu_state *cpu, bool is_exact)
{
	struct jvm_walk *walk = jvm_walk_of(cpu);
	const struct jvm_blob *blob = &walk->blob;

	if (!jvm_find_blob(cpu))
		return jvm_give_up(cpu);
	walk->follows_method = blob->kind == JVM_BLOB_METHOD;
	if (walk->chunk.end)
		return jit_push_frame(cpu, walk->word, cpu->unwind.sp) ?: jvm_leave_frozen(cpu, 0);
	if (!cpu->unwind.interrupted) {
		__u32 offset = blob->frame_bytes
				       ? 0
				       : jvm_barrier_offset(jvm_read(cpu, cpu->unwind.pc + 1));

		if (offset)
			return jvm_leave_frozen(cpu, offset);
	} else if (blob->kind == JVM_BLOB_DEOPTIMIZER) {
		jvm_set_caller(cpu, cpu->unwind.sp, 0, 0);
	} else if (blob->kind == JVM_BLOB_METHOD && blob->frame_bytes) {
		jvm_top_compiled(cpu);
		if (!walk->caller.sp && !runtime_lacks_page(cpu))
			jvm_remember_frame(cpu);
	} else {
		jvm_top_stub(cpu);
		if (jvm_is_library(jvm_process_of(cpu), walk->caller.pc))
			return jit_push_frame(cpu, walk->word, cpu->unwind.sp)
				       ?: jvm_return_to_native(cpu);
	}
	if (walk->caller.sp)
		walk->word |= JVM_NO_PLACE;
	if (jit_push_frame(cpu, walk->word, cpu->unwind.sp))
		return WALK_MAX_STACK;
	return walk->caller.sp ? jvm_return_to_caller(cpu) : jvm_leave_blob(cpu, is_exact);
}

/* The stub through which native code calls Java. Its caller knows the next Java frames. */
static __always_inline enum walk_end jvm_leave_java(struct cpu_state *cpu)
{
	const struct jvm_layout *layout = &jvm_process_of(cpu)->layout;
	__u64 fp = cpu->unwind.fp;

	if (fp - cpu->unwind.sp >= JVM_NEAR_BYTES)
		return WALK_BAD_FRAME_POINTER;
	jvm_walk_of(cpu)->outer_anchor =
		jvm_stack_word(cpu, fp - layout->wrapper_slot) + layout->wrapper_anchor;
	if (jit_push_frame(cpu, HIDDEN_WORD, cpu->unwind.sp))
		return WALK_MAX_STACK;
	jvm_walk_of(cpu)->follows_method = false;
	*step_of(cpu, cpu->depth - 1) =
		(struct walk_step){ cpu->unwind.pc,
				    { .cfa_offset = -16, .ra_slot = -8, .fp_slot = -16 } };
	jit_enter_caller(cpu, fp + 16, jvm_stack_word(cpu, fp), jvm_stack_word(cpu, fp + 8));
	return WALK_GOES_ON;
}

GLOBAL int jvm_unwind(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return WALK_NOT_JIT;

	const struct jvm_process *jvm = jvm_process_of(cpu);
	struct jvm_walk *walk = jvm_walk_of(cpu);
	struct unwind_state *state = &cpu->unwind;

	if (!walk->has_thread) {
		/* Known callers may be met without this walker. */
		if (cpu->last.reusable && !walk->class_guard)
			jvm_read_guards(cpu);
		jvm_find_thread(cpu);
		/* A step of its own, or its label would be added whenever the next is retaken. */
		if (is_remote(cpu))
			return WALK_GOES_ON;
	}
	if (!jvm_is_code(jvm, state->pc))
		return WALK_NOT_JIT;
	if (!walk->class_guard && !jvm_read_guards(cpu))
		return jvm_give_up(cpu);

	__u64 depth = cpu->depth;

	walk->met_java = true;
	switch (state->sp_unknown || walk->chunk.end ? NEXT_IS_UNCOMMON : jvm_known_frames(cpu)) {
	case MORE_MAY_FOLLOW:
		return WALK_GOES_ON;
	case NEXT_IS_KNOWN:
		return reuse_callers(cpu) ? WALK_ROOT : WALK_GOES_ON;
	}
	/* Compiled code does not need it. */
	if (unwind_recover(&cpu->stack, &state->fp, &state->fp_at))
		state->fp = state->fp_at = 0;
	walk->caller.sp = 0;
	if (state->pc + 1 - jvm->code_start == jvm->call_stub_return && !state->interrupted)
		return jvm_leave_java(cpu);
	if (jvm_is_in(jvm, jvm->interpreter, state->pc))
		return jvm_interpreted_frame(cpu);
	return jvm_blob_frame(cpu, depth != cpu->depth ||
					   (cpu->runtime.walk.jit.goes_on && !state->interrupted));
}

/* A thread that leaves Java code notes its last frame in a JavaFrameAnchor. */
GLOBAL int jvm_rescue(struct cpu_state *cpu)
{
	if (!jvm_is_loaded(cpu))
		return false;

	const struct jvm_process *jvm = jvm_process_of(cpu);
	struct jvm_walk *walk = jvm_walk_of(cpu);
	__u64 anchor = walk->met_java ? walk->outer_anchor
		       : walk->thread ? walk->thread + jvm->layout.thread_anchor
				      : 0;

	if (!anchor || !runtime_read(cpu, walk->words, sizeof(walk->words), anchor))
		return false;

	__u64 sp = walk->words[0], fp = walk->words[2];

	return sp - cpu->unwind.sp - 1 < JVM_LARGEST_STACK &&
	       jvm_return(cpu, sp, fp, walk->words[1] ?: jvm_stack_word(cpu, sp - 8)) ==
		       WALK_GOES_ON;
}
