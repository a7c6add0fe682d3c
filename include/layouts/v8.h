/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What user space tells V8's walker, and the records that it answers with. */
#pragma once

#include "records.h"

/* In a runtime_binding. */
enum v8_address {
	V8_BYTECODE_SIZES, /* a row for each scale of operands */
};

/* Instance types, which change with every release. 0 where a release lacks one. */
struct v8_types {
	__u16 first_function, last_function;
	__u16 shared, shared_wrapper, scope_info, script, debug_info;
	__u16 bytecode, interpreter_data, bytes, trusted_bytes;
	__u16 code, instructions;
};

/* Offsets, each named after its object. "Shared" is V8's SharedFunctionInfo. */
struct v8_layout {
	__u64 builtins_start, builtins_size; /* in the file */
	__u64 wasm_frames;		     /* a bit for each type of frame */
	struct v8_types types;
	__u16 function_shared;
	__u16 shared_name, shared_script;
	__u16 scope_locals;
	__u16 scope_start; /* 0: it follows the names */
	__u16 bytecode_positions, bytecode_bytes;
	__u16 bytecode_count; /* in a row of V8_BYTECODE_SIZES; 0 without that table */
	__u16 code_header;    /* the bytes of the object before the instructions */
	__u16 code_start;     /* 0: that object is the Code itself */
	__u16 code_deopt, code_positions, code_flags, code_size;
	__u16 deopt_literals, deopt_function, deopt_inlining; /* indexes */
	__u16 baseline_kind, regexp_kind;
	__u16 regexp_source; /* in what a regular expression's code is given */
	__u16 position_flag_bits;
	__u16 page_metadata; /* 0: the page's own header has the heap */
	__u16 page_heap, heap_state, heap_collections;
	__u16 bytecode_register, offset_register;
	__u16 names_builtins; /* the file has no symbols for them */
};

enum v8_record_form {
	V8_FUNCTION_RECORD,
	V8_INLINED_RECORD,
	V8_BUILTIN_RECORD, /* a function without a script */
	V8_REGEXP_RECORD,  /* its name is its pattern, if that is known */
};

/* It starts like a code_record. */
struct v8_record {
	struct record header;
	__u16 kind;
	__u8 form;
	__u8 count; /* of pieces, or of calls */
};

#define V8_PIECES 16
#define V8_PIECE_BYTES 1024

/* Enough to find a script's text in its process, and to know it again. */
struct v8_script {
	__u64 heap;
	__u64 address;
	__u64 counter;	   /* the address of the heap's count of full collections, or 0 */
	__u32 collections; /* while it has this value, the script is sure to be there */
	__u32 id;
	__u64 type; /* that of any Script */
};

/*
 * A code word's place in it is 1 + an offset in the script, or 0. The texts of the pieces follow:
 * those of the function's name, and then of the script's.
 */
struct v8_function_record {
	struct v8_record head;
	__u32 start; /* a place */
	struct v8_script script;
	__u8 name_pieces;
	__u8 reserved[7];
	struct {
		__u16 bytes;
		__u8 width, is_cut;
	} pieces[V8_PIECES];
};
_Static_assert(sizeof(struct v8_function_record) == 128, "implicit padding");

#define V8_MAX_INLINED 32

/*
 * One instruction of optimised code, as calls of functions, innermost first. A code word's place in
 * it is the record's own position.
 */
struct v8_inlined_record {
	struct v8_record head;
	__u32 reserved;
	struct {
		__u32 function; /* the position of its record */
		__u32 place;
	} calls[V8_MAX_INLINED];
};
