/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Ruby's strings, arrays, symbols and classes. */
#pragma once

#include "layouts/ruby.h"
#include "runtimes/thread_search.h"

enum ruby_type {
	RUBY_CLASS = 0x02,
	RUBY_MODULE = 0x03,
	RUBY_STRING = 0x05,
	RUBY_ARRAY = 0x07,
	RUBY_INTERNAL = 0x1a,
	RUBY_INCLUDED = 0x1c, /* stands for a module among a class's ancestors */
	RUBY_MOVED = 0x1e,
};

#define RUBY_TYPE_MASK 0x1f
#define RUBY_SLOT_BYTES 40
#define RUBY_OBJECT_CLASS_OFFSET 8
/* An operator's ID is its serial number. Any other has four bits of scope below that. */
#define RUBY_FIRST_SCOPED_ID 1024
#define RUBY_IDS_PER_ARRAY 512
#define RUBY_MAX_CLASS_VARIABLES 256
#define RUBY_TABLE_ENTRY_BYTES 24

/* Looks through a class's instance variables, before 3.3. */
struct ruby_variable_search {
	__u64 id; /* or 0, for the ID of the first */
	__u64 list, next, left, values;
	__u64 result;
};

struct ruby_walk {
	struct thread_search search;
	__u64 frame, end;

	/* Of the frame in hand. */
	__u64 pc, iseq, locals, flags;
	__u64 class, definition, method_id; /* of its method, or 0 */
	__u64 label, path, position;
	__u64 lines, line_index;
	__u32 type, line_count, first_line;
	bool missed_object; /* compaction locks pages, and leaves objects that say they have moved
			     */
	struct ruby_variable_search variables;
};

#define ruby_is_loaded(cpu) ((cpu) && walker_is_loaded(RUNTIME_RUBY))
#define ruby_layout(cpu) runtime_layout(cpu, struct ruby_layout)
#define ruby_walk(cpu) runtime_scratch(cpu, struct ruby_walk)

/* Leaves the object in cpu->runtime.object. Returns its flags, or 0 if the value is no object. */
GLOBAL __u64 ruby_read_value(struct cpu_state *cpu, __u64 value)
{
	if (!ruby_is_loaded(cpu) || value < SMALLEST_PAGE || value % 8)
		return 0;
	if (!runtime_read_object(cpu, value, RUBY_SLOT_BYTES) ||
	    (object_field(cpu, __u8, 0) & RUBY_TYPE_MASK) == RUBY_MOVED) {
		ruby_walk(cpu)->missed_object = true;
		return 0;
	}
	return object_field(cpu, __u64, 0);
}

/* Makes a string a part of the code. Returns false if it is none, or its text cannot be read. */
GLOBAL int ruby_take_string(struct cpu_state *cpu, enum code_part part, __u64 string)
{
	if (!ruby_is_loaded(cpu))
		return false;

	const struct ruby_layout *layout = ruby_layout(cpu);
	__u64 flags = ruby_read_value(cpu, string), text = string + layout->string_text;
	__u64 length = object_field(cpu, __u64, layout->string_length);

	if ((flags & RUBY_TYPE_MASK) != RUBY_STRING)
		return false;
	if (flags & layout->string_is_apart)
		text = object_field(cpu, __u64, layout->string_pointer);
	else if (layout->string_length_shift)
		length = flags >> (layout->string_length_shift & 63) & 31;
	if (!runtime_read_object(cpu, text, 1))
		return false;
	runtime_set_part(cpu, part, text, length, CODE_IN_UTF8);
	return true;
}

/* 0 if it is no array. */
GLOBAL __u64 ruby_array_item(struct cpu_state *cpu, __u64 array, __u64 index)
{
	if (!ruby_is_loaded(cpu))
		return 0;

	const struct ruby_layout *layout = ruby_layout(cpu);
	__u64 flags = ruby_read_value(cpu, array);
	__u64 items = flags & layout->array_is_embedded
			      ? array + layout->array_items
			      : object_field(cpu, __u64, layout->array_pointer);

	return (flags & RUBY_TYPE_MASK) == RUBY_ARRAY ? runtime_read_word(cpu, items + 8 * index)
						      : 0;
}

/* The table of symbols is an array of arrays, which have a string and a symbol for each ID. */
static __always_inline __u64 ruby_string_of_id(struct cpu_state *cpu, __u64 id)
{
	__u64 serial = id < RUBY_FIRST_SCOPED_ID ? id : id >> 4;
	__u64 arrays = runtime_read_word(cpu, cpu->runtime.binding.addresses[RUBY_SYMBOLS] +
						      ruby_layout(cpu)->symbols_ids);

	return ruby_array_item(cpu, ruby_array_item(cpu, arrays, serial / RUBY_IDS_PER_ARRAY),
			       2 * (serial % RUBY_IDS_PER_ARRAY));
}

/* A table's entries go from the first variable on, and shapes from the last one back. */
static long ruby_try_variable(__u32 step __attribute__((unused)), struct cpu_state **context)
{
	struct cpu_state *cpu = *context;
	const struct ruby_layout *layout = ruby_layout(cpu);
	struct ruby_variable_search *search = &ruby_walk(cpu)->variables;
	__u64 bytes = layout->shape_bytes ?: RUBY_TABLE_ENTRY_BYTES;

	if (!search->left || !runtime_read_object(cpu, search->list + search->next * bytes, bytes))
		return true;
	if (!layout->shape_bytes) {
		__u64 id = object_field(cpu, __u64, 8);

		if (!search->id || id == search->id)
			search->result = search->id ? object_field(cpu, __u64, 16) : id;
		search->next++;
		search->left--;
		return search->result != 0;
	}

	__u64 id = object_field(cpu, __u64, layout->shape_name);

	search->next = object_field(cpu, __u32, layout->shape_parent);
	search->left = object_field(cpu, __u32, layout->shape_count);
	if (!search->id && search->left == 1)
		search->result = id;
	if (!search->id || id != search->id || !search->left)
		return false;
	search->result = runtime_read_word(cpu, search->values + 8 * (search->left - 1));
	return true;
}

/* The value of a class's instance variable, or 0. For an `id` of 0, the ID of its first one. */
GLOBAL __u64 ruby_class_variable(struct cpu_state *cpu, __u64 class, __u64 id)
{
	if (!ruby_is_loaded(cpu))
		return 0;

	const struct ruby_layout *layout = ruby_layout(cpu);
	struct ruby_variable_search *search = &ruby_walk(cpu)->variables;
	struct cpu_state *context = cpu;

	if (!ruby_read_value(cpu, class))
		return 0;
	search->id = id;
	search->result = 0;
	if (layout->shape_bytes) {
		search->next = object_field(cpu, __u64, 0) >> 32;
		search->left = 1;
		search->values = object_field(cpu, __u64, layout->class_variables);
		search->list = runtime_read_word(
			cpu, runtime_read_word(cpu, cpu->runtime.binding.addresses[RUBY_VM]) +
				     layout->vm_shapes);
	} else {
		__u64 table =
			runtime_read_word(cpu, object_field(cpu, __u64, layout->class_extension) +
						       layout->class_variables);

		runtime_read_object(cpu, table, layout->table_entries + 8);
		search->next = 0;
		search->left = object_field(cpu, __u64, layout->table_count);
		search->list = object_field(cpu, __u64, layout->table_entries);
	}
	bpf_loop(RUBY_MAX_CLASS_VARIABLES, ruby_try_variable, &context, 0);
	return search->result;
}

/* Makes the method's class the code's scope, if it has a name. */
GLOBAL int ruby_take_class(struct cpu_state *cpu)
{
	if (!ruby_is_loaded(cpu))
		return false;

	const struct ruby_layout *layout = ruby_layout(cpu);
	__u64 class = ruby_walk(cpu)->class, flags = ruby_read_value(cpu, class);

	if ((flags & RUBY_TYPE_MASK) == RUBY_INCLUDED) {
		class = object_field(cpu, __u64, RUBY_OBJECT_CLASS_OFFSET);
		flags = ruby_read_value(cpu, class);
	}
	if ((flags & RUBY_TYPE_MASK) == RUBY_CLASS && flags & layout->is_singleton) {
		cpu->runtime.code.flags = RUBY_SINGLETON_METHOD;
		class = layout->class_attached
				? runtime_read_word(cpu, class + layout->class_attached)
				: ruby_class_variable(cpu, class, layout->attached_id);
		flags = ruby_read_value(cpu, class);
	}
	if ((flags & RUBY_TYPE_MASK) != RUBY_CLASS && (flags & RUBY_TYPE_MASK) != RUBY_MODULE)
		return false;
	if (layout->class_name)
		return ruby_take_string(cpu, CODE_SCOPE,
					runtime_read_word(cpu, class + layout->class_name));

	/* The ID of __classpath__ is no constant, but Object has that variable before any other. */
	__u64 id = ruby_class_variable(
		cpu, runtime_read_word(cpu, cpu->runtime.binding.addresses[RUBY_OBJECT_CLASS]), 0);

	return id && ruby_take_string(cpu, CODE_SCOPE, ruby_class_variable(cpu, class, id));
}
