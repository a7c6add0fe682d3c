/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Ruby: finding the thread's execution context, and going through its control frames. */
#pragma once

#include "runtimes/fibers.h"
#include "runtimes/ruby/compiled.h"
#include "runtimes/ruby/objects.h"

#define RUBY_CONTEXT_BYTES 24
#define RUBY_MAX_STACK_WORDS (1 << 28)
#define RUBY_FRAMES_PER_READ 32

/* The flags of a frame's environment. */
#define RUBY_IS_FLAGS 0x1
#define RUBY_IS_LOCAL 0x2   /* it is no block's */
#define RUBY_IS_FINISH 0x20 /* rb_vm_exec returns when it ends */
#define RUBY_HAS_NO_ISEQ 0x80
#define RUBY_KIND_MASK 0x7fff0000
#define RUBY_KIND_C_METHOD 0x55550000
#define RUBY_KIND_DUMMY 0x79990000

#define RUBY_MAX_BLOCK_LEVELS 12
#define RUBY_INTERNAL_MASK 0xf01f
#define RUBY_SPECIAL_VARIABLES (2 << 12 | RUBY_INTERNAL)
#define RUBY_METHOD_ENTRY (6 << 12 | RUBY_INTERNAL)
#define RUBY_DEFINITION_TYPE_MASK 0xf
#define RUBY_DEFINED_BY_DEF 0
#define RUBY_ISEQ_TOP 0
#define RUBY_ISEQ_MAIN 7

/* The index from a position to its entry in the table of lines: see succ_index_lookup(). */
#define RUBY_DIRECT_POSITIONS 54
#define RUBY_DIRECT_BYTES 48
#define RUBY_BLOCK_POSITIONS 512
#define RUBY_BLOCK_BYTES 80

GLOBAL int ruby_begin(struct cpu_state *cpu)
{
	if (!ruby_is_loaded(cpu))
		return STEP_FAILED;
	ruby_walk(cpu)->end = 0;
	thread_search_begin(cpu, &ruby_walk(cpu)->search, false);
	return STEP_GOES_ON;
}

/* A context is known by its current frame: a whole number of frames from the end of its stack. */
GLOBAL int ruby_search(struct cpu_state *cpu)
{
	if (!ruby_is_loaded(cpu))
		return STEP_FAILED;

	const struct ruby_layout *layout = ruby_layout(cpu);
	struct ruby_walk *walk = ruby_walk(cpu);
	__u64 context = thread_search_candidate(cpu, &walk->search);

	if (context && runtime_read_object(cpu, context, RUBY_CONTEXT_BYTES)) {
		__u64 words = object_field(cpu, __u64, layout->context_words);
		__u64 end = object_field(cpu, __u64, layout->context_stack) + 8 * words;

		walk->frame = object_field(cpu, __u64, layout->context_frame);
		if (words < RUBY_MAX_STACK_WORDS && end - walk->frame < 8 * words &&
		    end != walk->frame && (end - walk->frame) % layout->frame_bytes == 0)
			walk->end = end;
	}
	return thread_search_judge(cpu, &walk->search, walk->end);
}

GLOBAL int ruby_read_frame(struct cpu_state *cpu)
{
	if (!ruby_is_loaded(cpu))
		return false;

	const struct ruby_layout *layout = ruby_layout(cpu);
	struct ruby_walk *walk = ruby_walk(cpu);
	__u64 frame = walk->frame, left = walk->end - frame;
	__u64 most = RUBY_FRAMES_PER_READ * layout->frame_bytes;

	if (!window_holds(cpu, frame, layout->frame_bytes) &&
	    !runtime_read_window(cpu, frame, left < most ? left : most))
		return false;
	walk->pc = window_field(cpu, __u64, frame);
	walk->iseq = window_field(cpu, __u64, frame + layout->frame_iseq);
	walk->locals = window_field(cpu, __u64, frame + layout->frame_locals);
	walk->frame = frame + layout->frame_bytes;
	walk->class = walk->definition = walk->flags = walk->missed_object = 0;
	return true;
}

/*
 * An environment ends with three words: its method if it has one, the environment around it, and
 * its flags. The first of a frame's also gives walk->flags.
 */
static long ruby_try_environment(__u32 level, struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	const struct ruby_layout *layout = ruby_layout(cpu);
	struct ruby_walk *walk = ruby_walk(cpu);

	if (!runtime_read_object(cpu, walk->locals - 16, 24))
		return true;

	__u64 method = object_field(cpu, __u64, 0), flags = object_field(cpu, __u64, 16);

	walk->locals = object_field(cpu, __u64, 8) & ~3ULL;
	if (!level)
		walk->flags = flags;

	__u64 type = ruby_read_value(cpu, method) & RUBY_INTERNAL_MASK;

	if (type == RUBY_SPECIAL_VARIABLES)
		type = ruby_read_value(cpu, object_field(cpu, __u64, 8)) & RUBY_INTERNAL_MASK;
	if (type != RUBY_METHOD_ENTRY)
		return (flags & RUBY_IS_LOCAL) != 0;
	walk->class = object_field(cpu, __u64, layout->method_class);
	walk->definition = object_field(cpu, __u64, layout->method_definition);
	walk->method_id = object_field(cpu, __u64, layout->method_id);
	return true;
}

/*
 * Returns an id for the frame's code, or 0. Any object's address is soon used again, but a method's
 * base label is the string of a symbol that is never freed.
 */
GLOBAL __u64 ruby_read_iseq(struct cpu_state *cpu)
{
	if (!ruby_is_loaded(cpu))
		return 0;

	const struct ruby_layout *layout = ruby_layout(cpu);
	struct ruby_walk *walk = ruby_walk(cpu);

	if (!runtime_read_object(cpu, runtime_read_word(cpu, walk->iseq + layout->iseq_body),
				 layout->body_line_index + 8))
		return 0;

	__u64 code = object_field(cpu, __u64, layout->body_code);
	__u64 size = object_field(cpu, __u32, layout->body_size);

	walk->type = object_field(cpu, __u32, 0);
	walk->label = object_field(cpu, __u64, layout->body_label);
	walk->path = object_field(cpu, __u64, layout->body_path);
	walk->first_line =
		object_field(cpu, __s32, layout->body_line) >> (layout->body_line_shift & 1);
	walk->lines = object_field(cpu, __u64, layout->body_lines);
	walk->line_index = object_field(cpu, __u64, layout->body_line_index);
	/* The pc is past the instruction. Compiled code stores none until it calls something. */
	walk->position = (walk->pc - code) / 8 - 1;
	walk->line_count =
		walk->position < size ? object_field(cpu, __u32, layout->body_line_count) : 0;

	__u64 id = hash_word(hash_word(walk->iseq + size, code), walk->label + walk->first_line);

	return hash_word(hash_word(id, walk->path),
			 object_field(cpu, __u64, layout->body_base_label));
}

GLOBAL __u32 ruby_line(struct cpu_state *cpu)
{
	if (!ruby_is_loaded(cpu))
		return 0;

	const struct ruby_walk *walk = ruby_walk(cpu);
	__u64 position = walk->position, rank = walk->line_count;

	if (rank > 1 && position < RUBY_DIRECT_POSITIONS) {
		rank = runtime_read_word(cpu, walk->line_index + position / 9 * 8) >>
		       position % 9 * 7;
		rank &= 0x7f;
	} else if (rank > 1) {
		position -= RUBY_DIRECT_POSITIONS;
		runtime_read_object(cpu,
				    walk->line_index + RUBY_DIRECT_BYTES +
					    position / RUBY_BLOCK_POSITIONS * RUBY_BLOCK_BYTES,
				    RUBY_BLOCK_BYTES);

		__u64 word = position % RUBY_BLOCK_POSITIONS / 64;

		rank = object_field(cpu, __u32, 0) +
		       (word ? object_field(cpu, __u64, 8) >> (word - 1) * 9 & 0x1ff : 0) +
		       __builtin_popcountll(object_field(cpu, __u64, 16 + 8 * word)
					    << (63 - position % 64));
	}

	__s32 line = rank - 1 < walk->line_count
			     ? runtime_read_word(
				       cpu, walk->lines + (rank - 1) * ruby_layout(cpu)->line_bytes)
			     : walk->first_line;

	return line < 0 ? 0 : line;
}

/* All but its class. Clears walk->class if that does not belong in the name. */
GLOBAL int ruby_describe_frame(struct cpu_state *cpu)
{
	if (!ruby_is_loaded(cpu))
		return false;

	struct ruby_walk *walk = ruby_walk(cpu);

	runtime_begin_code(cpu, 0, 0);
	if (walk->flags & RUBY_HAS_NO_ISEQ) {
		__u64 id =
			runtime_read_word(cpu, walk->definition + ruby_layout(cpu)->definition_id);

		return ruby_take_string(cpu, CODE_NAME, ruby_string_of_id(cpu, id));
	}
	/* The label of a block that define_method took tells where it was written. */
	if (walk->class && (runtime_read_word(cpu, walk->definition) & RUBY_DEFINITION_TYPE_MASK) !=
				   RUBY_DEFINED_BY_DEF)
		walk->class = 0;
	/* A top level's label is a literal of libruby, whose page a forked worker has not mapped.
	 */
	if (!ruby_take_string(cpu, CODE_NAME, walk->label)) {
		if (walk->type != RUBY_ISEQ_TOP && walk->type != RUBY_ISEQ_MAIN)
			return false;
		cpu->runtime.code.flags = walk->type == RUBY_ISEQ_TOP ? RUBY_REQUIRED : RUBY_MAIN;
	}
	/* The path is a string, or an array of it and the real path. */
	return ruby_take_string(cpu, CODE_FILE, ruby_array_item(cpu, walk->path, 0) ?: walk->path);
}

static __always_inline bool ruby_push_frame(struct cpu_state *cpu)
{
	struct ruby_walk *walk = ruby_walk(cpu);
	bool has_iseq = !(walk->flags & RUBY_HAS_NO_ISEQ);
	__u64 id = has_iseq ? ruby_read_iseq(cpu) : walk->method_id;

	if (!id)
		return false;
	id = hash_word(hash_word(cpu->runtime.code_seed + id, walk->class), walk->definition);

	int position = runtime_find_code(cpu, id);

	if (position == NO_ROOM) {
		if (!ruby_describe_frame(cpu))
			return false;
		ruby_take_class(cpu);
		if (walk->missed_object)
			return false;
		position = runtime_store_code(cpu, id);
	}
	if (!has_iseq)
		return runtime_push_frame(cpu, position, 0);
	id = hash_word(id, walk->pc);

	__u64 line = runtime_cache_find(cpu, id);

	if (!line) {
		line = ruby_line(cpu) + 1ULL;
		if (!runtime_lacks_page(cpu))
			runtime_cache_add(cpu, id, line);
	}
	return runtime_push_frame(cpu, position, line - 1) &&
	       (!(walk->flags & RUBY_IS_FINISH) || runtime_push_loop_anchor(cpu));
}

GLOBAL int ruby_step(struct cpu_state *cpu)
{
	if (!ruby_is_loaded(cpu))
		return STEP_FAILED;

	struct ruby_walk *walk = ruby_walk(cpu);
	struct cpu_state *context = cpu;

	if (!walk->end)
		return ruby_search(cpu);
	if (!ruby_read_frame(cpu))
		return STEP_FAILED;
	bpf_loop(RUBY_MAX_BLOCK_LEVELS, ruby_try_environment, &context, 0);

	__u64 kind = walk->flags & RUBY_KIND_MASK;
	bool is_shown = walk->flags & RUBY_HAS_NO_ISEQ
				? kind == RUBY_KIND_C_METHOD && walk->definition &&
					  ruby_layout(cpu)->symbols_ids
				: kind != RUBY_KIND_DUMMY && walk->iseq;

	if (!(walk->flags & RUBY_IS_FLAGS) || walk->missed_object ||
	    (is_shown && !ruby_push_frame(cpu)))
		return STEP_FAILED;
	if (walk->frame < walk->end)
		return STEP_GOES_ON;
	/* A fiber's first function has a return address of 0. */
	runtime_reach_fiber_start(cpu,
				  cpu->end == WALK_BAD_RETURN_ADDRESS && cpu->unwind.pc == -1ULL);
	return STEP_DONE;
}
