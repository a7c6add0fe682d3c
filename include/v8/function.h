/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A function's name and script. */
#pragma once

#include "v8/strings.h"

#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_FIRST_LINE 24
#define V8_SCRIPT_ID 64
#define V8_DEBUG_INFO_SCRIPT 24

#define V8_SCOPE_LOCAL_COUNT 24
/* From so many on, the names of a scope's locals are in one table. */
#define V8_SCOPE_MANY_LOCALS 75

/*
 * After its locals a function's scope has its name, an integer, and the name that was inferred from
 * an assignment. Other scopes have integers for the names that they lack.
 */
SHARED_INLINE bool v8_name_by_scope(v8_memory *memory, __u64 scope, __u32 *start)
{
	const struct v8_layout *layout = v8_layout(memory);
	__u64 locals = v8_integer(v8_field(memory, V8_SCOPE_LOCAL_COUNT));
	__u64 names = scope - 1 + layout->scope_locals + 8 * locals +
		      8 * (locals < V8_SCOPE_MANY_LOCALS ? locals : 1);

	*start = 1 + v8_integer(v8_field(memory, layout->scope_start));

	__u64 name = v8_word(memory, names), inferred = v8_word(memory, names + 16);

	if (!layout->scope_start)
		*start = 1 + v8_integer(v8_is_integer(inferred) ? inferred
								: v8_word(memory, names + 24));
	if (!v8_is_integer(name) && !v8_add_string(memory, name))
		return false;
	if (!v8_text(memory)->count && !v8_is_integer(inferred))
		v8_add_string(memory, inferred);
	return true;
}

/* Fills in all of the record that v8_text() does not hold. Returns false for garbage. */
SHARED_INLINE bool v8_describe_function(v8_memory *memory, __u64 shared,
					struct v8_function_record *record)
{
	const struct v8_layout *layout = v8_layout(memory);

	if (v8_load(memory, shared) != layout->types.shared)
		return false;

	__u64 name = v8_field(memory, layout->shared_name);

	record->script.address = v8_field(memory, layout->shared_script);
	record->start = v8_text(memory)->count = 0;
	if (v8_load(memory, name) == layout->types.scope_info
		    ? !v8_name_by_scope(memory, name, &record->start)
		    : !v8_is_integer(name) && !v8_add_string(memory, name))
		return false;
	record->name_pieces = v8_text(memory)->count;

	int type = v8_load(memory, record->script.address);

	if (type == layout->types.debug_info) {
		record->script.address = v8_field(memory, V8_DEBUG_INFO_SCRIPT);
		type = v8_load(memory, record->script.address);
	}
	record->head.form = type == layout->types.script ? V8_FUNCTION_RECORD : V8_BUILTIN_RECORD;
	record->script.type = type;
	record->script.id = v8_integer(v8_field(memory, V8_SCRIPT_ID));
	if (type == layout->types.script)
		v8_add_string(memory, v8_field(memory, V8_SCRIPT_NAME));
	return type != V8_NO_OBJECT;
}
