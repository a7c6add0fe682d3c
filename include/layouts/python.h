/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What user space tells CPython's walker. tools/interpreter-layouts finds the values. */
#pragma once

#include "runtime.h"

/* In a runtime_binding. */
enum python_address {
	PYTHON_RUNTIME_STATE, /* _PyRuntime */
};

/* The value of KEY_PYTHON_GIL. */
enum python_gil {
	GIL_RELEASED,
	GIL_HELD,
	GIL_WAITING,
};

/* The flags of the code_record that stands for that wait. Those of others are the minor version. */
#define PYTHON_GIL_WAIT 0xffff

/* Offsets, each named after its structure. 0 where a version lacks a field that is never first. */
struct python_layout {
	__u16 minor, is_free_threaded;
	__u16 runtime_interpreters, runtime_gil;
	__u16 interpreter_next, interpreter_threads, interpreter_code_deaths;
	__u16 interpreter_gil; /* a pointer */
	__u16 gil_holder, gil_locked;
	__u16 thread_next, thread_interpreter, thread_id, thread_frame, thread_cframe;
	__u16 cframe_frame, cframe_previous;
	__u16 frame_locals;
	__u16 frame_previous, frame_code, frame_instruction;
	__u16 frame_function, frame_globals, frame_generator;
	__u16 coroutine_frame;
	__u16 frame_owner, frame_is_entry, frame_bytecode_copy;
	__u16 code_bytes; /* up to its bytecode, where that is in the object */
	__u16 code_name, code_file, code_lines, code_first_line, code_flags;
	__u16 code_first_traceable, code_version, code_bytecode_copies;
	__u16 object_bytes, object_type, object_dict_before;
	__u16 type_size, type_flags, type_dict_offset, type_shared_keys;
	__u16 int_digits;
	__u16 dict_version, dict_keys, dict_values, values_items;
	__u16 keys_index_shift, keys_kind, keys_count, keys_indices;
	__u16 bytes_size, bytes_text;
	__u16 str_length, str_state, str_ascii_text, str_compact_text;
	__u16 str_kind_shift; /* in its state; the bits for "compact" and "ASCII" follow */
};
