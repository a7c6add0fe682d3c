/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What user space tells Perl's walker. tools/interpreter-layouts finds the values. */
#pragma once

#include "runtime.h"

/* In a runtime_binding. A build with threads has these in each thread's interpreter instead. */
enum perl_address {
	PERL_STATEMENT,	 /* PL_curcop */
	PERL_STACK_INFO, /* PL_curstackinfo */
};

/*
 * Offsets, each named after its structure, and constants. In Perl's words a statement is a COP, a
 * value an SV, code a CV, a glob a GV, a hash an HV, its extra an xpvhv_aux, and a key a HEK.
 */
struct perl_layout {
	__u32 version; /* 536 for 5.36 */
	__u32 is_threaded;
	__u32 interpreter_statement, interpreter_stack, interpreter_stack_info;
	__u32 info_stack, info_contexts, info_previous, info_top;
	__u32 context_bytes, context_caller, context_return, context_sub, context_required;
	__u32 type_block, type_sub, type_format, type_eval, eval_is_block, sub_is_repeated;
	__u32 op_handler, op_type;
	__u32 statement_class, class_mask; /* in PL_opargs, which gives the statement_type */
	__u32 statement_type, statement_line, statement_file, statement_serial;
	__u32 value_flags, value_array, array_type;
	__u32 code_type, code_package, code_start, code_name, code_flags, code_depth;
	__u32 code_is_named, code_is_anonymous;
	__u32 glob_name, glob_package;
	__u32 hash_has_extra, hash_last_bucket, hash_extra; /* 0: it follows the buckets */
	__u32 extra_name, extra_name_count;
	__u32 key_length, key_text;
};

/* The flags of a code_record. */
enum perl_code {
	PERL_SUB,
	PERL_MAIN,
	PERL_REQUIRE,
	PERL_EVAL,
};
