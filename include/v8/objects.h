/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Objects of V8's heap. The headers here are compiled for BPF and for user space, which first
 * define these, as bpf/runtimes/v8/memory.h and src/runtime/v8/memory.h do:
 *
 *	v8_memory		a type
 *	V8_FUNCTION		what declares a function that is called from several places
 *	v8_is_usable(memory)	which such a function asks first
 *	v8_layout(memory), v8_object(memory), v8_text(memory), v8_query(memory)
 *	v8_read(memory, to, size, address)
 *	v8_stream_read(memory, address, &word), for aligned words that are read in a row
 *	v8_repeat(count, step, memory), which ends early once step(index, &memory) returns true
 */
#pragma once

#include "layouts/v8.h"

#define V8_OBJECT_BYTES 128
#define V8_NO_OBJECT (-1)
#define V8_SMALLEST_PAGE 4096

#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_ITEMS 16
/* Of the objects that only lead to another: wrappers, interpreter data and instruction streams. */
#define V8_WRAPPED 8
#define V8_SHARED_DATA 8

SHARED_INLINE bool v8_is_object(__u64 word)
{
	return (word & 3) == 1 && !(word >> 48);
}

SHARED_INLINE bool v8_is_integer(__u64 word)
{
	return !(__u32)word;
}

SHARED_INLINE __u32 v8_integer(__u64 word)
{
	return word >> 32;
}

/* 0 if it cannot be read. */
V8_FUNCTION __u64 v8_word(v8_memory *memory, __u64 address)
{
	__u64 word = 0;

	if (v8_is_usable(memory))
		v8_read(memory, &word, sizeof(word), address);
	return word;
}

/* v8_load(), for where older kernels allow no further call. */
SHARED_INLINE int v8_load_inline(v8_memory *memory, __u64 object)
{
	if (!v8_is_object(object))
		return V8_NO_OBJECT;

	__u64 *words = v8_object(memory), start = object - 1;
	__u64 rest = -start % V8_SMALLEST_PAGE;
	__u16 type;

	/* The last object of a mapping may be shorter than what we take. */
	if (!v8_read(memory, words, V8_OBJECT_BYTES, start) &&
	    (!rest || rest >= V8_OBJECT_BYTES ||
	     !v8_read(memory, words, masked(rest, V8_OBJECT_BYTES), start)))
		return V8_NO_OBJECT;
	/* While the collector moves an object, the old one says where, and is otherwise whole. */
	if (!(words[0] & 7))
		v8_read(memory, words, sizeof(*words), words[0]);
	if (!v8_is_object(words[0]) ||
	    !v8_read(memory, &type, sizeof(type), words[0] - 1 + V8_MAP_TYPE))
		return V8_NO_OBJECT;
	return type;
}

/* Returns the object's type, or V8_NO_OBJECT, and keeps its first bytes for v8_field(). */
V8_FUNCTION int v8_load(v8_memory *memory, __u64 object)
{
	return v8_is_usable(memory) ? v8_load_inline(memory, object) : V8_NO_OBJECT;
}

SHARED_INLINE __u64 v8_field(v8_memory *memory, __u64 offset)
{
	return v8_object(memory)[masked(offset / 8, V8_OBJECT_BYTES / 8)];
}

SHARED_INLINE __u32 v8_field32(v8_memory *memory, __u64 offset)
{
	return v8_field(memory, offset) >> (offset & 4) * 8;
}

/* Loads an object of the type, which may be inside a wrapper. Returns it, or 0. */
SHARED_INLINE __u64 v8_unwrap(v8_memory *memory, __u64 object, int type, int wrapper)
{
	int found = v8_load(memory, object);

	if (wrapper && found == wrapper) {
		object = v8_field(memory, V8_WRAPPED);
		found = v8_load(memory, object);
	}
	return found == type ? object : 0;
}

/* The SharedFunctionInfo of a closure, or 0. */
SHARED_INLINE __u64 v8_shared_of(v8_memory *memory, __u64 closure)
{
	const struct v8_layout *layout = v8_layout(memory);
	int type = v8_load(memory, closure);

	return type >= layout->types.first_function && type <= layout->types.last_function
		       ? v8_field(memory, layout->function_shared)
		       : 0;
}
