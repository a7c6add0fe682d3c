/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* PHP: following the executor's list of frames. */
#pragma once

#include "runtimes/fibers.h"
#include "runtimes/php/compiled.h"
#include "runtimes/texts.h"

#define PHP_FRAME_BYTES 56
#define PHP_INTERNAL_FUNCTION_BYTES 24
#define PHP_TYPE_STRING 6
#define PHP_OP_REGISTER (ARCH_ARM64 ? 28 : 15)

struct php_walk {
	__u64 frame;
	bool is_innermost;
	bool is_resumer; /* of a fiber: its native frames are on another stack */
	/* Of the frame in hand. */
	__u64 op, function, name, class, file, ops, op_count;
	__u32 info, first_line, flags;
	__u8 type;
};

#define php_is_loaded(cpu) ((cpu) && walker_is_loaded(RUNTIME_PHP))
#define php_layout(cpu) runtime_layout(cpu, struct php_layout)
#define php_walk(cpu) runtime_scratch(cpu, struct php_walk)

/* Makes a string a part of the code. Returns its hash, or 0 if it is no string. */
GLOBAL __u64 php_take_string(struct cpu_state *cpu, enum code_part part, __u64 string)
{
	if (!php_is_loaded(cpu))
		return 0;

	const struct php_layout *layout = php_layout(cpu);

	if (!runtime_read_object(cpu, string, layout->string_text) ||
	    object_field(cpu, __u8, 4) % 16 != PHP_TYPE_STRING)
		return 0;

	__u64 length = object_field(cpu, __u64, layout->string_length);

	runtime_set_part(cpu, part, string + layout->string_text, length, CODE_IN_UTF8);
	return object_field(cpu, __u64, layout->string_hash)
		       ?: runtime_hash_text(cpu, string + layout->string_text, length) | 1;
}

/* Returns an id that depends on the names alone, or 0. */
GLOBAL __u64 php_describe_function(struct cpu_state *cpu)
{
	if (!php_is_loaded(cpu))
		return 0;

	const struct php_walk *walk = php_walk(cpu);
	__u64 id = hash_word(cpu->runtime.code_seed, walk->first_line), hash = 1;

	runtime_begin_code(cpu, walk->first_line, walk->type);
	if (walk->name)
		id = hash_word(id, hash = php_take_string(cpu, CODE_NAME, walk->name));
	if (hash && walk->file)
		id = hash_word(id + 1, hash = php_take_string(cpu, CODE_FILE, walk->file));
	if (hash && walk->name && walk->class) {
		__u64 name = runtime_read_word(cpu, walk->class + php_layout(cpu)->class_name);

		id = hash_word(id + 2, hash = php_take_string(cpu, CODE_SCOPE, name));
	}
	return hash ? id : 0;
}

GLOBAL int php_read_function(struct cpu_state *cpu)
{
	if (!php_is_loaded(cpu))
		return false;

	const struct php_layout *layout = php_layout(cpu);
	struct php_walk *walk = php_walk(cpu);

	/* An internal function is shorter, and may end its mapping. */
	if (!runtime_read_object(cpu, walk->function, layout->function_line + 4) &&
	    (!runtime_read_object(cpu, walk->function, PHP_INTERNAL_FUNCTION_BYTES) ||
	     object_field(cpu, __u8, 0) != PHP_INTERNAL))
		return false;
	walk->type = object_field(cpu, __u8, 0);
	walk->flags = object_field(cpu, __u32, layout->function_flags);
	walk->name = object_field(cpu, __u64, layout->function_name);
	walk->class = object_field(cpu, __u64, layout->function_class);
	walk->file = walk->op_count = walk->first_line = 0;
	if (walk->type == PHP_INTERNAL)
		return true;
	walk->file = object_field(cpu, __u64, layout->function_file);
	walk->first_line = object_field(cpu, __u32, layout->function_line);
	walk->ops = object_field(cpu, __u64, layout->function_ops);
	walk->op_count = object_field(cpu, __u32, layout->function_op_count);
	return walk->type == PHP_USER || walk->type == PHP_EVAL;
}

/*
 * What OPcache holds is known by its addresses. Anything else is freed when its request ends, and
 * the next request puts other functions and names in the very same places.
 */
static __always_inline int php_find_code(struct cpu_state *cpu)
{
	const struct php_walk *walk = php_walk(cpu);
	bool lasts = walk->type == PHP_USER && walk->flags & php_layout(cpu)->immutable;
	__u64 place = hash_word(hash_word(cpu->runtime.code_seed, walk->ops), walk->name);

	place = hash_word(hash_word(place, walk->class), walk->file + walk->first_line);

	int position = lasts ? runtime_find_code(cpu, place) : NO_ROOM;

	if (position != NO_ROOM)
		return position;

	__u64 id = php_describe_function(cpu);

	if (!id)
		return NO_ROOM;
	position = runtime_find_code(cpu, id);
	if (position == NO_ROOM)
		position = runtime_store_code(cpu, id);
	if (lasts && position != NO_ROOM)
		runtime_cache_add(cpu, place, position + 1);
	return position;
}

/* A frame saves its op only before a call, so the innermost one's is in a register. */
GLOBAL __u32 php_line(struct cpu_state *cpu)
{
	if (!php_is_loaded(cpu))
		return 0;

	const struct php_layout *layout = php_layout(cpu);
	const struct php_walk *walk = php_walk(cpu);
	__u64 op = cpu->unwind.saved[saved_word_of(PHP_OP_REGISTER)];
	__u64 bytes = walk->op_count * layout->op_bytes;

	if (!walk->is_innermost || !layout->is_hybrid || op - walk->ops >= bytes ||
	    (op - walk->ops) % layout->op_bytes)
		op = walk->op;
	return op - walk->ops < bytes ? runtime_read_word(cpu, op + layout->op_line)
				      : walk->first_line;
}

GLOBAL int php_begin(struct cpu_state *cpu)
{
	if (!php_is_loaded(cpu))
		return STEP_FAILED;

	struct php_walk *walk = php_walk(cpu);

	/* Any other thread is a library's. */
	if (cpu->key.task.tid != cpu->key.task.pid && !cpu->runtime.was_met)
		return STEP_DONE;
	walk->is_innermost = true;
	walk->is_resumer = false;
	walk->frame = runtime_read_word(cpu, cpu->runtime.binding.addresses[PHP_GLOBALS] +
						     php_layout(cpu)->globals_frame);
	return walk->frame ? STEP_GOES_ON : STEP_DONE;
}

GLOBAL int php_step(struct cpu_state *cpu)
{
	if (!php_is_loaded(cpu))
		return STEP_FAILED;

	const struct php_layout *layout = php_layout(cpu);
	struct php_walk *walk = php_walk(cpu);

	if (!runtime_read_object(cpu, walk->frame, PHP_FRAME_BYTES))
		return STEP_FAILED;
	walk->op = object_field(cpu, __u64, layout->frame_op);
	walk->function = object_field(cpu, __u64, layout->frame_function);
	walk->info = object_field(cpu, __u32, layout->frame_info);
	walk->frame = object_field(cpu, __u64, layout->frame_previous);
	if (!walk->function)
		return walk->frame ? STEP_GOES_ON : STEP_DONE;
	if (!php_read_function(cpu))
		return STEP_FAILED;

	if (walk->type == PHP_INTERNAL && !walk->name) {
		/* One without a name stands in for a missing constructor, or starts a fiber. */
		walk->is_resumer |= !walk->is_innermost;
		if (walk->is_resumer)
			runtime_reach_fiber_start(cpu, cpu->end == WALK_NO_UNWIND_DATA);
		return walk->frame ? STEP_GOES_ON : STEP_DONE;
	}

	bool ends_group =
		walk->info & layout->top_call && walk->type != PHP_INTERNAL && !walk->is_resumer;
	__u32 line = php_line(cpu);

	if (!runtime_push_frame(cpu, php_find_code(cpu), line) ||
	    (ends_group && !runtime_push_loop_anchor(cpu)))
		return STEP_FAILED;
	walk->is_innermost = false;
	return walk->frame ? STEP_GOES_ON : STEP_DONE;
}
