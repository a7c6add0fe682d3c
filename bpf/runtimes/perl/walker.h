/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Perl: finding the thread's interpreter, and going down its stacks of contexts. */
#pragma once

#include "runtimes/perl/names.h"

#define PERL_INFO_BYTES 48
#define PERL_CONTEXTS_PER_READ 16
#define PERL_CONTEXT_TYPE_MASK 0xf
#define PERL_CONTEXT_OF_SORT_BLOCK 0

GLOBAL int perl_begin(struct cpu_state *cpu)
{
	if (!perl_is_loaded(cpu))
		return STEP_FAILED;

	struct perl_walk *walk = perl_walk(cpu);
	const __u64 *addresses = cpu->runtime.binding.addresses;

	walk->index = -1;
	walk->kind = PERL_SUB;
	walk->is_running = false;
	walk->is_innermost = true;
	walk->has_started = !perl_layout(cpu)->is_threaded;
	if (!walk->has_started) {
		thread_search_begin(cpu, &walk->search, true);
		return STEP_GOES_ON;
	}
	walk->statement = runtime_read_word(cpu, addresses[PERL_STATEMENT]);
	walk->info = runtime_read_word(cpu, addresses[PERL_STACK_INFO]);
	/* Any other thread is a library's. */
	return walk->info && (cpu->key.task.tid == cpu->key.task.pid || cpu->runtime.was_met)
		       ? STEP_GOES_ON
		       : STEP_DONE;
}

/* An interpreter is known by an array that it shares with its stack of contexts. */
GLOBAL int perl_search(struct cpu_state *cpu)
{
	if (!perl_is_loaded(cpu))
		return STEP_FAILED;

	const struct perl_layout *layout = perl_layout(cpu);
	struct perl_walk *walk = perl_walk(cpu);
	__u64 interpreter = thread_search_candidate(cpu, &walk->search);

	if (interpreter &&
	    runtime_read_object(cpu, interpreter, layout->interpreter_stack_info + 8)) {
		__u64 stack = object_field(cpu, __u64, layout->interpreter_stack);

		walk->statement = object_field(cpu, __u64, layout->interpreter_statement);
		walk->info = object_field(cpu, __u64, layout->interpreter_stack_info);
		walk->has_started =
			stack && runtime_read_word(cpu, walk->info + layout->info_stack) == stack &&
			runtime_read_object(cpu, stack, layout->value_flags + 4) &&
			object_field(cpu, __u8, layout->value_flags) == layout->array_type;
	}
	return thread_search_judge(cpu, &walk->search, walk->has_started);
}

/* Adds the frame that runs walk->statement. */
static __always_inline bool perl_push_frame(struct cpu_state *cpu)
{
	struct perl_walk *walk = perl_walk(cpu);

	if (walk->kind != PERL_SUB)
		walk->name = walk->flags = 0;
	if (!perl_read_statement(cpu))
		return false;

	int position = walk->id ? runtime_find_code(cpu, walk->id) : NO_ROOM;

	if (position == NO_ROOM) {
		__u64 id = perl_describe_frame(cpu);

		if (!id || runtime_lacks_page(cpu))
			return false;
		position = runtime_find_code(cpu, id);
		if (position == NO_ROOM)
			position = runtime_store_code(cpu, id);
		if (walk->id && position != NO_ROOM)
			runtime_cache_add(cpu, walk->id, position + 1);
	}
	walk->is_innermost = false;
	return runtime_push_frame(cpu, position, walk->line);
}

/* Sort blocks, ties, destructors and signal handlers each have a stack of their own. */
GLOBAL int perl_enter_stack(struct cpu_state *cpu)
{
	if (!perl_is_loaded(cpu))
		return STEP_FAILED;

	const struct perl_layout *layout = perl_layout(cpu);
	struct perl_walk *walk = perl_walk(cpu);

	if (!runtime_read_object(cpu, walk->info, PERL_INFO_BYTES))
		return STEP_FAILED;
	walk->contexts = object_field(cpu, __u64, layout->info_contexts);
	walk->index = object_field(cpu, __s32, layout->info_top);
	walk->info = object_field(cpu, __u64, layout->info_previous);
	return STEP_GOES_ON;
}

enum perl_context {
	PERL_BAD_CONTEXT,
	PERL_BLOCK,
	PERL_FRAME,
	PERL_FRAME_OF_LOOP, /* the first that some run of the loop entered */
	PERL_BLOCK_OF_LOOP,
};

/* Takes the next context. For a frame it sets walk->kind and walk->caller, and reads the sub. */
GLOBAL int perl_read_context(struct cpu_state *cpu)
{
	if (!perl_is_loaded(cpu))
		return PERL_BAD_CONTEXT;

	const struct perl_layout *layout = perl_layout(cpu);
	struct perl_walk *walk = perl_walk(cpu);
	__u64 bytes = layout->context_bytes, context = walk->contexts + walk->index * bytes;
	__u64 below = bytes * (walk->index < PERL_CONTEXTS_PER_READ ? walk->index
								    : PERL_CONTEXTS_PER_READ - 1);

	walk->index--;
	if (!window_holds(cpu, context, bytes) &&
	    !runtime_read_window(cpu, context - below, below + bytes))
		return PERL_BAD_CONTEXT;

	__u32 flags = window_field(cpu, __u8, context), type = flags & PERL_CONTEXT_TYPE_MASK;
	bool returns = window_field(cpu, __u64, context + layout->context_return);

	walk->caller = window_field(cpu, __u64, context + layout->context_caller);
	/* The top level runs in a block, the first of the last stack. */
	if (walk->index < 0 && !walk->info)
		walk->is_running = type == layout->type_block;
	if (type == PERL_CONTEXT_OF_SORT_BLOCK)
		return PERL_BLOCK_OF_LOOP;
	if (type == layout->type_eval && !(flags & layout->eval_is_block)) {
		walk->kind = window_field(cpu, __u64, context + layout->context_required)
				     ? PERL_REQUIRE
				     : PERL_EVAL;
		return returns ? PERL_FRAME : PERL_FRAME_OF_LOOP;
	}
	if (type != layout->type_format &&
	    (type != layout->type_sub || flags & layout->sub_is_repeated))
		return PERL_BLOCK;
	walk->kind = PERL_SUB;

	bool is_sub = perl_read_sub(cpu, window_field(cpu, __u64, context + layout->context_sub));

	/* A context is counted before it is filled in, and after it has been emptied. */
	if (walk->is_innermost && (!is_sub || walk->depth < 1))
		return PERL_BLOCK;
	if (!is_sub)
		return PERL_BAD_CONTEXT;
	/* Until a sub's first statement runs, the current one is still its caller's. */
	if (walk->is_innermost && walk->statement == walk->caller && walk->depth == 1 &&
	    perl_read_first_statement(cpu))
		walk->statement = walk->start;
	return returns ? PERL_FRAME : PERL_FRAME_OF_LOOP;
}

GLOBAL int perl_step(struct cpu_state *cpu)
{
	if (!perl_is_loaded(cpu))
		return STEP_FAILED;

	struct perl_walk *walk = perl_walk(cpu);
	enum perl_context context = PERL_FRAME_OF_LOOP;

	if (!walk->has_started)
		return perl_search(cpu);
	if (walk->index >= 0)
		context = perl_read_context(cpu);
	else if (walk->info)
		return perl_enter_stack(cpu);
	else
		walk->kind = PERL_MAIN;

	if (context == PERL_FRAME || context == PERL_FRAME_OF_LOOP) {
		/* The program's top level is being compiled, or is over. */
		if (walk->kind == PERL_MAIN && !walk->is_running)
			return STEP_DONE;
		if (!perl_push_frame(cpu))
			return STEP_FAILED;
		walk->statement = walk->caller;
	}
	if (context == PERL_BAD_CONTEXT ||
	    (context >= PERL_FRAME_OF_LOOP && !runtime_push_loop_anchor(cpu)))
		return STEP_FAILED;
	return walk->kind == PERL_MAIN ? STEP_DONE : STEP_GOES_ON;
}
