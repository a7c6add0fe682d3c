/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CPython's strings, dicts and code objects. */
#pragma once

#include "layouts/python.h"
#include "runtimes/interpreter.h"

#define PYTHON_SEEN_CODES 16
#define PYTHON_GUARDS 64
/* 3.14 tags its references. */
#define PYTHON_TAG_BITS 3ULL
/* Flags of code. */
#define PYTHON_CODE_IS_FUNCTION 0x2
#define PYTHON_CODE_IS_COROUTINE 0x80
/* How much of a str is read to tell it from one that had its address before. */
#define PYTHON_SHORT_TEXT 128
#define PYTHON_LONG_TEXT 320

/* Before 3.11 no header has a dict's keys. */
#define PYTHON_OLD_KEYS_SLOTS 8
#define PYTHON_OLD_KEYS_COUNT 32
#define PYTHON_OLD_KEYS_INDICES 40

/* A code object that this walk has read. Its frames keep it alive meanwhile. */
struct python_code {
	__u64 key;
	__u64 bytecode;
	__s32 position, first_traceable;
	__u64 file;
	__u32 flags;
};

/* See python/trust.h. */
struct python_guard {
	__u64 key, value;
};

struct python_frame {
	__u64 previous, code, instruction;
	__u64 function, globals;
	__u32 bytecode_copy;
	__u8 owner, is_entry;
};

struct python_code_fields {
	__u64 id, type, name, file, lines;
	__u32 first_line;
};

/* A search of a dict, or of an instance's attributes. */
struct python_attributes {
	__u64 keys, values, count, entry_bytes;
	__u64 name; /* the address of the value of `_name` */
};

struct python_walk {
	/* Of the step in hand. All the calls of a walk share 512 bytes of stack. */
	struct python_frame current;
	struct python_code_fields fields;
	struct python_attributes attributes;

	__u64 interpreter, thread; /* the next to search; then the interpreter is this thread's */
	__u64 frame, cframe;
	__u64 outermost, outermost_code,
		coroutine; /* the last frame, and the last of a coroutine */
	__u64 nonce, code_type;
	__u64 judged,
		is_own_file;   /* of the last globals and file, whose entries `attributes` has */
	__u64 file, file_hash; /* of the last code */
	struct python_code seen[PYTHON_SEEN_CODES];
	struct python_guard guards[PYTHON_GUARDS];
	__u64 steady_guards; /* a bit for each that has the value which it had before */
};

static __always_inline bool python_is_loaded(const struct cpu_state *cpu)
{
	return cpu && walker_is_loaded(RUNTIME_PYTHON);
}

#define python_layout(cpu) runtime_layout(cpu, struct python_layout)
#define python_walk(cpu) runtime_scratch(cpu, struct python_walk)

struct python_text {
	__u64 offset, bytes;
	__u8 width; /* 0 if the characters are not in the object */
};

/* Of the str in cpu->runtime.object. */
static __always_inline struct python_text python_text_of(const struct cpu_state *cpu)
{
	const struct python_layout *layout = python_layout(cpu);
	__u64 state = object_field(cpu, __u32, layout->str_state) >> (layout->str_kind_shift & 31);
	__u64 width = (state & 7) * (state >> 3 & 1), is_ascii = state >> 4 & 1;

	opaque(is_ascii);
	return (struct python_text){
		.offset = layout->str_compact_text -
			  is_ascii * (layout->str_compact_text - layout->str_ascii_text),
		.bytes = object_field(cpu, __u64, layout->str_length) * width,
		.width = width,
	};
}

GLOBAL int python_set_text(struct cpu_state *cpu, enum code_part part, __u64 address)
{
	if (!python_is_loaded(cpu) ||
	    !runtime_read_object(cpu, address, python_layout(cpu)->str_ascii_text))
		return false;

	struct python_text text = python_text_of(cpu);

	runtime_set_part(cpu, part, address + text.offset, text.bytes, text.width);
	return text.width;
}

/* Reads an object whose size is unknown, so that it may end with its page. Returns the bytes read.
 */
static __always_inline __u64 python_read_up_to(struct cpu_state *cpu, __u64 address, __u64 size)
{
	if (runtime_read_object(cpu, address, size))
		return size;
	size = SMALLEST_PAGE - address % SMALLEST_PAGE;
	return runtime_read_object(cpu, address, size) ? size : 0;
}

/* Of a str's length, its first 16 bytes and its last 24, as far as `size` reaches. */
GLOBAL __u64 python_hash_text(struct cpu_state *cpu, __u64 address, __u64 size)
{
	if (!python_is_loaded(cpu))
		return 0;
	size = python_read_up_to(cpu, address, size);
	if (!size)
		return 0;

	struct python_text text = python_text_of(cpu);
	__u64 hash = text.bytes, end = text.offset + text.bytes;

	if (end > size)
		end = size;
	if (text.bytes < 8)
		return hash_word(hash, object_field(cpu, __u64, end - 8) >> (63 - 8 * text.bytes));
	hash = hash_word(hash, object_field(cpu, __u64, text.offset));
	hash = hash_word(hash, object_field(cpu, __u64, end - 8));
	if (text.bytes < 16)
		return hash;
	hash = hash_word(hash, object_field(cpu, __u64, text.offset + 8));
	hash = hash_word(hash, object_field(cpu, __u64, end - 16));
	return text.bytes < 32 ? hash : hash_word(hash, object_field(cpu, __u64, end - 24));
}

/* Moves `keys` to the first entry's key. An entry ends with its key and its value. */
static __always_inline void python_find_entries(struct cpu_state *cpu)
{
	const struct python_layout *layout = python_layout(cpu);
	struct python_attributes *found = &python_walk(cpu)->attributes;

	runtime_read_object(cpu, found->keys, PYTHON_OLD_KEYS_INDICES);
	if (layout->minor >= 11) {
		found->count = object_field(cpu, __u64, layout->keys_count);
		found->entry_bytes = object_field(cpu, __u8, layout->keys_kind) ? 16 : 24;
		found->keys += layout->keys_indices +
			       (1ULL << object_field(cpu, __u8, layout->keys_index_shift) % 64);
	} else {
		__u64 slots = object_field(cpu, __u64, PYTHON_OLD_KEYS_SLOTS);

		found->count =
			slots <= 0xffff ? object_field(cpu, __u64, PYTHON_OLD_KEYS_COUNT) : 0;
		found->entry_bytes = 24;
		found->keys += PYTHON_OLD_KEYS_INDICES + (slots <= 0xff ? slots : 2 * slots);
	}
	found->keys += found->entry_bytes - 16;
}

/* By its size, since its name is in a page that the process need not have touched. */
static __always_inline bool python_is_code_type(struct cpu_state *cpu, __u64 type)
{
	const struct python_layout *layout = python_layout(cpu);
	struct python_walk *walk = python_walk(cpu);

	if (type != walk->code_type &&
	    runtime_read_word(cpu, type + layout->type_size) == layout->code_bytes)
		walk->code_type = type;
	return type && type == walk->code_type;
}

/* That which python_read_code() found no record of. */
GLOBAL int python_store_code(struct cpu_state *cpu)
{
	if (!python_is_loaded(cpu))
		return NO_ROOM;

	const struct python_code_fields *code = &python_walk(cpu)->fields;
	const struct python_layout *layout = python_layout(cpu);

	if (!python_is_code_type(cpu, code->type))
		return NO_ROOM;
	runtime_begin_code(cpu, code->first_line, layout->minor);
	if (!python_set_text(cpu, CODE_NAME, code->name) ||
	    !python_set_text(cpu, CODE_FILE, code->file))
		return NO_ROOM;
	runtime_set_part(cpu, CODE_LINES, code->lines + layout->bytes_text,
			 runtime_read_word(cpu, code->lines + layout->bytes_size), 1);
	return runtime_store_code(cpu, code->id);
}

/* Python reuses addresses at once, so where code has no serial number its names are in its id. */
static __always_inline __u64 python_hash_names(struct cpu_state *cpu,
					       const struct python_code_fields *code)
{
	struct python_walk *walk = python_walk(cpu);

	if (walk->file != code->file) {
		walk->file = code->file;
		walk->file_hash = python_hash_text(cpu, code->file, PYTHON_LONG_TEXT);
	}
	return hash_word(walk->file_hash, python_hash_text(cpu, code->name, PYTHON_SHORT_TEXT));
}

/* `copy` says which of a free-threaded build's copies of the bytecode runs. */
GLOBAL int python_read_code(struct cpu_state *cpu, struct python_code *to, __u64 address,
			    __u64 copy)
{
	if (!python_is_loaded(cpu) || !to)
		return false;

	const struct python_layout *layout = python_layout(cpu);

	if (!runtime_read_object(cpu, address, layout->code_bytes))
		return false;

	struct python_code_fields *code = &python_walk(cpu)->fields;

	*code = (struct python_code_fields){
		.type = object_field(cpu, __u64, layout->object_type),
		.name = object_field(cpu, __u64, layout->code_name),
		.file = object_field(cpu, __u64, layout->code_file),
		.lines = object_field(cpu, __u64, layout->code_lines),
		.first_line = object_field(cpu, __u32, layout->code_first_line),
	};
	__u64 id = hash_word(hash_word(cpu->runtime.code_seed, address), code->name);

	id = hash_word(hash_word(id, code->file), code->lines + code->type + code->first_line);
	to->first_traceable = object_field(cpu, __u16, layout->code_first_traceable);
	to->flags = object_field(cpu, __u32, layout->code_flags);
	to->file = code->file;
	to->bytecode = address + layout->code_bytes;
	if (copy)
		to->bytecode = runtime_read_word(
			cpu, object_field(cpu, __u64, layout->code_bytecode_copies) + 8 + 8 * copy);
	id = hash_word(id, layout->code_version ? object_field(cpu, __u32, layout->code_version)
						: python_hash_names(cpu, code));
	to->position = runtime_find_code(cpu, id);
	code->id = id;
	return true;
}
