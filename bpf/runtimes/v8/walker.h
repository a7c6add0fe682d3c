/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * V8's frames. All have frame pointers, and a function's closure is in its frame. The instruction
 * only adds the line and the inlined calls, and tells a frame that has not been built.
 */
#pragma once

#include "runtimes/v8/records.h"

#define V8_FRAMES_PER_BATCH 8
/* Of queries in one sample. Past that, frames have their functions but no lines. */
#define V8_MAX_STEPS 512
#define V8_MAX_RESCUE_FRAMES 128
#define V8_LARGEST_PAGE (64 << 10)

#define V8_SLOT_MARKER 8
#define V8_SLOT_CLOSURE 16

/* In the cache, for an instruction of the interpreter, and as the owner of one of no function. */
#define V8_SEE_BYTECODE 1
#define V8_NO_OWNER 1

GLOBAL int v8_enter(struct cpu_state *cpu)
{
	if (!v8_is_usable(cpu) || cpu->runtime.binding.kind != RUNTIME_V8)
		return false;

	struct v8_walk *walk = v8_walk(cpu);

	walk->epoch = v8_epoch_of_sample(cpu);
	walk->heap_epoch = 0;
	walk->steps_left = V8_MAX_STEPS;
	walk->leaf = walk->is_guessed = 0;
	walk->query.phase = V8_IDLE;
	if (is_remote(cpu))
		cpu->last.reusable = 0;
	if (cpu->last.reusable)
		v8_follow_heap(cpu, walk->heap);
	walk->has_epoch = walk->heap_epoch;
	return true;
}

/* Whether an address in cpu->mapping is V8's: JIT code, the builtins, or its copy of those. */
static __always_inline bool v8_runs_at(struct cpu_state *cpu, __u64 pc)
{
	const struct v8_layout *layout = v8_layout(cpu);
	const struct code_mapping *mapping = &cpu->mapping;
	__u64 frame = pc + mapping->bias, size = mapping->end - mapping->start;

	if (frame & FRAME_ANONYMOUS)
		return true;
	return frame_offset(frame) - layout->builtins_start < layout->builtins_size &&
	       (cpu->runtime.binding.loop - mapping->start < size ||
		layout->builtins_size + V8_LARGEST_PAGE - size < 2 * V8_LARGEST_PAGE);
}

static __always_inline __u64 v8_bytecode_id(struct cpu_state *cpu, __u64 bytecode, __u64 offset)
{
	return hash_word(hash_word(v8_walk(cpu)->epoch, bytecode << 2), offset ^ offset >> 32);
}

/*
 * Callers that the cache knows. Returns WALK_NOT_JIT at the first that it does not, or that may be
 * reused from the last stack.
 */
GLOBAL int v8_walk_known_frames(struct cpu_state *cpu)
{
	if (!v8_is_usable(cpu))
		return WALK_NOT_JIT;

	struct unwind_state *state = &cpu->unwind;

	for (int i = 0; i < V8_FRAMES_PER_BATCH; i++) {
		if (is_known_caller(cpu, state->pc, state->sp))
			return WALK_NOT_JIT;

		__u64 word = runtime_cache_find(cpu, v8_id(cpu, V8_WORD_AT_PC, state->pc));
		__u64 fp = state->fp, bytecode, offset, return_address;
		__u32 check = 0;

		if (word == V8_SEE_BYTECODE) {
			if (!stack_read(&cpu->stack, fp - V8_SLOT_OFFSET, &offset) ||
			    !stack_read(&cpu->stack, fp - V8_SLOT_BYTECODE, &bytecode))
				return WALK_NOT_JIT;
			word = runtime_cache_find(cpu, v8_bytecode_id(cpu, bytecode, offset));
			check = interpreted_check(0, bytecode, offset);
		}
		if (!word || fp < state->sp || fp % 8 || !stack_read(&cpu->stack, fp, &offset) ||
		    !stack_read(&cpu->stack, fp + 8, &return_address))
			return WALK_NOT_JIT;
		if (jit_push_frame(cpu, word, state->sp))
			return WALK_MAX_STACK;
		if (ARCH_X86_64 && v8_walk(cpu)->heap_epoch) {
			struct walk_step *step = step_of(cpu, cpu->depth - 1);

			*step = (struct walk_step){ state->pc,
						    { .cfa_offset = -16, .fp_slot = -16 } };
			set_step_check(step, check);
		}
		jit_enter_caller(cpu, fp + 16, offset, return_address);
		state->sp_unknown = ARCH_ARM64;
	}
	return WALK_GOES_ON;
}

/* Pushes any leaf and any word, and leaves the frame in hand. */
GLOBAL int v8_leave_frame(struct cpu_state *cpu, __u64 word)
{
	if (!v8_is_usable(cpu))
		return WALK_NOT_JIT;

	struct v8_walk *walk = v8_walk(cpu);
	__u64 leaf = walk->leaf;

	walk->leaf = walk->is_guessed = 0;
	walk->query.phase = V8_IDLE;
	if ((leaf && jit_push_frame(cpu, leaf, cpu->unwind.sp)) ||
	    (word && jit_push_frame(cpu, word, cpu->unwind.sp)))
		return WALK_MAX_STACK;
	return unwind_frame_pointer_step(&cpu->unwind, &cpu->stack, false);
}

/*
 * The interrupted code has no frame, so the frame pointer is its caller's. The return address is
 * probably the last thing pushed, or the one before a frame pointer.
 */
static __always_inline enum walk_end v8_guess_caller(struct cpu_state *cpu)
{
	struct unwind_state *state = &cpu->unwind;
	__u64 address = 0;

	if (ARCH_ARM64)
		unwind_register(state, &cpu->stack, REG_RA, &address);
	else if (stack_read(&cpu->stack, state->sp, &address) && address == state->fp)
		stack_read(&cpu->stack, state->sp + 8, &address);
	unwind_enter_caller(state, state->sp, address);
	v8_walk(cpu)->is_guessed = true;
	v8_walk(cpu)->query.phase = V8_IDLE;
	return WALK_GOES_ON;
}

/* The interpreter stores its offset only before a call. Until then it is in a register. */
static __always_inline __u64 v8_live_offset(struct cpu_state *cpu)
{
	const struct v8_layout *layout = v8_layout(cpu);
	const struct v8_frame *frame = &v8_walk(cpu)->frame;
	const __u64 *saved = cpu->unwind.saved;
	__u64 bytecode = saved_word_of(layout->bytecode_register);
	__u64 offset = saved_word_of(layout->offset_register);

	opaque(bytecode);
	opaque(offset);
	if (cpu->depth != cpu->first_user || bytecode >= SAVED_WORDS || offset >= SAVED_WORDS ||
	    saved[bytecode] != frame->bytecode || saved[offset] >= V8_MAX_TABLE_BYTES ||
	    saved[offset] + 1 < layout->bytecode_bytes)
		return frame->offset;
	return saved[offset] << 32;
}

/* The function of the frame in hand, if its closure is one. */
static __always_inline __u64 v8_frame_owner(struct cpu_state *cpu)
{
	return v8_word(cpu, v8_walk(cpu)->frame.closure - 1 + v8_layout(cpu)->function_shared);
}

static __always_inline bool v8_is_interpreter(struct cpu_state *cpu, __u64 pc)
{
	return runtime_cache_find(cpu, v8_id(cpu, V8_WORD_AT_PC, pc)) == V8_SEE_BYTECODE;
}

/* Names the frame in hand by its slots alone. */
GLOBAL int v8_ask_by_frame(struct cpu_state *cpu, int may_be_interpreted)
{
	if (!v8_is_usable(cpu))
		return WALK_NOT_JIT;

	struct v8_walk *walk = v8_walk(cpu);
	struct v8_frame *frame = &walk->frame;

	walk->leaf = walk->leaf ?: walk->is_guessed ? 0 : walk->native;
	walk->asks_by_frame = true;
	if (!frame->closure)
		return v8_leave_frame(cpu, 0);
	if (!may_be_interpreted || !v8_is_integer(frame->offset))
		frame->bytecode = 0;

	/* Any other code may have left those slots as an earlier call had them. */
	bool may_be_known = frame->bytecode;

	if (walk->is_guessed || cpu->unwind.interrupted) {
		frame->offset = v8_live_offset(cpu);
		walk->id =
			v8_bytecode_id(cpu, frame->bytecode, frame->offset ^ v8_frame_owner(cpu));
	} else {
		walk->id = v8_bytecode_id(cpu, frame->bytecode, frame->offset);
		may_be_known &= v8_is_interpreter(cpu, cpu->unwind.pc);
	}

	__u64 word = may_be_known ? runtime_cache_find(cpu, walk->id) : 0;

	if (word) {
		walk->leaf = 0;
		return v8_leave_frame(cpu, word);
	}
	walk->shared = walk->query.function = v8_shared_of(cpu, frame->closure);
	if (!walk->shared)
		return v8_leave_frame(cpu, 0);
	walk->query.bytecode = frame->bytecode;
	walk->inlined.head.count = 0;
	v8_ask_about_bytecode(cpu, v8_integer(frame->offset));
	return WALK_GOES_ON;
}

/* The instruction is the function `owner`'s, but the frame need not be. NOT_JIT: go by the frame.
 */
GLOBAL int v8_place_compiled(struct cpu_state *cpu, __u64 word, __u64 owner)
{
	if (!v8_is_usable(cpu))
		return WALK_NOT_JIT;

	const struct v8_frame *frame = &v8_walk(cpu)->frame;
	const struct unwind_state *state = &cpu->unwind;

	if (owner == V8_NO_OWNER ||
	    (state->interrupted && state->fp - state->sp < V8_SLOT_CLOSURE) ||
	    (frame->closure && v8_frame_owner(cpu) == owner))
		return v8_leave_frame(cpu, word);
	if (!state->interrupted)
		return WALK_NOT_JIT;
	return jit_push_frame(cpu, word, state->sp) ?: v8_guess_caller(cpu);
}

static __always_inline __u64 v8_slot(struct cpu_state *cpu, __u64 below)
{
	__u64 word = 0;

	if (cpu->unwind.fp - cpu->unwind.sp >= below)
		stack_read(&cpu->stack, cpu->unwind.fp - below, &word);
	return word;
}

/* Returns whether the frame is WebAssembly's, whose code is not in the heap. */
GLOBAL int v8_read_frame(struct cpu_state *cpu)
{
	if (!v8_is_usable(cpu))
		return false;

	struct v8_frame *frame = &v8_walk(cpu)->frame;

	frame->offset = v8_slot(cpu, V8_SLOT_OFFSET);
	frame->bytecode = v8_slot(cpu, V8_SLOT_BYTECODE);
	frame->closure = v8_slot(cpu, V8_SLOT_CLOSURE);
	frame->marker = v8_slot(cpu, V8_SLOT_MARKER);
	if (!v8_is_object(frame->marker) || !v8_is_object(frame->closure))
		frame->closure = 0;
	return frame->marker < 128 && v8_layout(cpu)->wasm_frames >> frame->marker / 2 & 1;
}

static __always_inline void v8_remember_caller(struct cpu_state *cpu, __u64 word)
{
	if (!v8_walk(cpu)->is_guessed && !cpu->unwind.interrupted)
		v8_remember(cpu, v8_id(cpu, V8_WORD_AT_PC, cpu->unwind.pc), word);
}

/* A frame that the cache may not know. */
static __always_inline enum walk_end v8_meet_frame(struct cpu_state *cpu)
{
	struct v8_walk *walk = v8_walk(cpu);
	bool is_in_heap = !v8_read_frame(cpu) && walk->native & FRAME_ANONYMOUS;
	__u64 pc = cpu->unwind.pc;

	if (!is_in_heap && !walk->frame.closure) {
		if (walk->has_epoch)
			v8_remember_caller(cpu, walk->native);
		return v8_leave_frame(cpu, walk->native);
	}
	if (!walk->has_epoch) {
		v8_change_heap(cpu, walk->frame.closure ?: pc);
		/* Now the cache may know it after all. */
		if (!walk->is_guessed && !cpu->unwind.interrupted)
			return WALK_GOES_ON;
	}
	if (!is_in_heap && cpu->unwind.interrupted) {
		walk->leaf = walk->native;
		return v8_guess_caller(cpu);
	}
	if (!is_in_heap) {
		/* A builtin that is the guessed caller of machine code is a frame like any other.
		 */
		if (!walk->leaf)
			walk->leaf = walk->native;
		return v8_ask_by_frame(cpu, true);
	}

	__u64 owner = runtime_cache_find(cpu, v8_id(cpu, V8_OWNER_OF_PC, pc));
	__u64 word = owner ? runtime_cache_find(cpu, v8_id(cpu, V8_WORD_AT_PC, pc)) : 0;

	if (word) {
		enum walk_end end = v8_place_compiled(cpu, word, owner);

		return end == WALK_NOT_JIT ? v8_ask_by_frame(cpu, false) : end;
	}
	walk->asks_by_frame = false;
	walk->inlined.head.count = 0;
	walk->shared = walk->query.function = v8_shared_of(cpu, walk->frame.closure);
	walk->query.bytecode = walk->frame.bytecode;
	walk->query.bytecode_sizes = cpu->runtime.binding.addresses[V8_BYTECODE_SIZES];
	v8_ask_about_instruction(&walk->query, pc);
	return WALK_GOES_ON;
}

/* `record` is that of the frame's function, or 0. */
GLOBAL int v8_finish_by_frame(struct cpu_state *cpu, __u64 record)
{
	if (!v8_is_usable(cpu))
		return WALK_NOT_JIT;

	struct v8_walk *walk = v8_walk(cpu);
	__u64 word = record ? code_word((__u32)record - 1, v8_place_of(walk->query.position)) : 0;

	if (record & V8_IS_BUILTIN) {
		if (!v8_layout(cpu)->names_builtins)
			word = walk->leaf;
		walk->leaf = 0;
		v8_remember_caller(cpu, word);
	} else if (word && walk->query.tier == V8_INTERPRETED) {
		/* Time in the interpreter is that of the line which it runs. */
		walk->leaf = 0;
		v8_remember(cpu, walk->id, word);
		if (!v8_is_interpreter(cpu, cpu->unwind.pc))
			v8_remember_caller(cpu, V8_SEE_BYTECODE);
	} else if (word && walk->leaf & FRAME_ANONYMOUS) {
		walk->leaf = 0;
	}
	return v8_leave_frame(cpu, word);
}

/* The function at the query's position, which moves out of any inlined call; or 0. */
GLOBAL __u64 v8_take_function(struct cpu_state *cpu)
{
	if (!v8_is_usable(cpu))
		return 0;

	struct v8_walk *walk = v8_walk(cpu);
	struct v8_query *query = &walk->query;

	walk->inlined.calls[masked(walk->inlined.head.count, V8_MAX_INLINED)].place =
		v8_place_of(query->position);
	return v8_inlining_of(query->position) ? v8_leave_inlined_call(cpu) : query->function;
}

/* The query has its position. Each step names one function there, and the last pushes the frame. */
static __always_inline enum walk_end v8_name_position(struct cpu_state *cpu)
{
	struct v8_walk *walk = v8_walk(cpu);
	struct v8_query *query = &walk->query;
	bool is_inlined = query->tier == V8_COMPILED && v8_inlining_of(query->position);
	__u64 function = query->tier == V8_REGEXP ? 0 : query->function, record = 0;

	if (!walk->asks_by_frame && query->tier != V8_COMPILED && query->tier != V8_REGEXP)
		return v8_ask_by_frame(cpu, query->tier == V8_STUB);
	if (!walk->asks_by_frame && function)
		function = v8_take_function(cpu);
	if (function || query->tier == V8_REGEXP)
		record = v8_record_of(cpu, function);
	if (walk->asks_by_frame)
		return v8_finish_by_frame(cpu, record);
	if (!record || walk->inlined.head.count >= V8_MAX_INLINED)
		return v8_ask_by_frame(cpu, false);
	walk->inlined.calls[masked(walk->inlined.head.count++, V8_MAX_INLINED)].function =
		record - 1;
	if (is_inlined)
		return WALK_GOES_ON;

	__u64 word = v8_word_of_calls(cpu), owner = function ?: V8_NO_OWNER;
	enum walk_end end = WALK_NOT_JIT;

	if (word) {
		v8_remember(cpu, v8_id(cpu, V8_WORD_AT_PC, cpu->unwind.pc), word);
		if (walk->is_guessed || cpu->unwind.interrupted)
			v8_remember(cpu, v8_id(cpu, V8_OWNER_OF_PC, cpu->unwind.pc), owner);
		end = v8_place_compiled(cpu, word, owner);
	}
	return end == WALK_NOT_JIT ? v8_ask_by_frame(cpu, false) : end;
}

static __always_inline enum walk_end v8_find_mapping(struct cpu_state *cpu, __u64 pc)
{
	return pc >= cpu->mapping.start && pc < cpu->mapping.end ? WALK_GOES_ON
								 : find_mapping(cpu, pc);
}

GLOBAL int v8_unwind(struct cpu_state *cpu)
{
	if (!v8_is_usable(cpu))
		return WALK_NOT_JIT;

	struct v8_walk *walk = v8_walk(cpu);
	struct unwind_state *state = &cpu->unwind;

	/* Under another epoch the frame is met again. */
	if (walk->query.phase == V8_PLACED && !walk->inlined.head.count &&
	    v8_change_heap(cpu, walk->shared ? walk->frame.closure : state->pc)) {
		walk->query.phase = V8_IDLE;
		return WALK_GOES_ON;
	}
	if (walk->query.phase == V8_PLACED)
		return v8_name_position(cpu);
	if (walk->query.phase && walk->steps_left) {
		walk->steps_left--;
		v8_advance(cpu);
		return WALK_GOES_ON;
	}
	if (walk->query.phase)
		return v8_ask_by_frame(cpu, false);
	if (walk->has_epoch && !state->interrupted && !state->fp_at && !walk->is_guessed) {
		enum walk_end end = v8_walk_known_frames(cpu);

		if (end != WALK_NOT_JIT)
			return end;
		if (is_known_caller(cpu, state->pc, state->sp))
			return reuse_callers(cpu) ? WALK_ROOT : WALK_GOES_ON;
	}

	bool is_ours = !v8_find_mapping(cpu, state->pc) && v8_runs_at(cpu, state->pc);

	walk->native = is_ours ? state->pc + cpu->mapping.bias : 0;
	if ((!is_ours && !walk->is_guessed) ||
	    unwind_recover(&cpu->stack, &state->fp, &state->fp_at))
		return WALK_NOT_JIT;
	return v8_meet_frame(cpu);
}

/* Node's own code keeps frame pointers, and they lead to the next frame that is V8's. */
GLOBAL int v8_rescue(struct cpu_state *cpu)
{
	if (!v8_is_usable(cpu) || cpu->end != WALK_RULES_NOT_LOADED)
		return false;

	for (int i = 0; i < V8_MAX_RESCUE_FRAMES; i++) {
		if (v8_leave_frame(cpu, 0) || v8_find_mapping(cpu, cpu->unwind.pc))
			return false;
		if (v8_runs_at(cpu, cpu->unwind.pc))
			return true;
	}
	return false;
}
