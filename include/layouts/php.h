/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What user space tells PHP's walker. tools/interpreter-layouts finds the values. */
#pragma once

#include "runtime.h"

/* In a runtime_binding. */
enum php_address {
	PHP_GLOBALS,  /* executor_globals */
	PHP_DISPATCH, /* in execute_ex, from where it jumps to handlers and to compiled code */
};

/* Offsets, each named after its structure. */
struct php_layout {
	__u32 version;	 /* 802 for 8.2 */
	__u32 is_hybrid; /* execute_ex holds every handler, and keeps the op in a register */
	__u32 globals_frame;
	__u32 frame_op, frame_function, frame_info, frame_previous;
	__u32 function_flags, function_name, function_class;
	__u32 function_ops, function_op_count, function_file, function_line;
	__u32 class_name;
	__u32 op_bytes, op_line;
	__u32 string_hash, string_length, string_text;
	__u32 top_call, immutable; /* flags of a frame, and of a function */
};

/* The flags of a code_record. */
enum php_code {
	PHP_INTERNAL = 1,
	PHP_USER = 2,
	PHP_EVAL = 4,
};
