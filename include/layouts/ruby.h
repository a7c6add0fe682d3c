/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What user space tells Ruby's walker. tools/interpreter-layouts finds the values. */
#pragma once

#include "runtime.h"

/* In a runtime_binding. */
enum ruby_address {
	RUBY_SYMBOLS,	   /* ruby_global_symbols, if the layout has symbols_ids */
	RUBY_OBJECT_CLASS, /* rb_cObject */
	RUBY_VM,	   /* ruby_current_vm_ptr */
};

/* Offsets, each named after its structure, and constants. 0 where a version has no such thing. */
struct ruby_layout {
	__u32 version; /* 304 for 3.4 */
	__u32 context_stack, context_words, context_frame;
	__u32 frame_bytes, frame_iseq, frame_locals;
	__u32 iseq_body;
	__u32 body_size, body_code, body_path, body_base_label, body_label;
	__u32 body_line, body_line_shift, body_lines, body_line_count, body_line_index, line_bytes;
	__u32 method_class, method_definition, method_id, definition_id;
	__u32 symbols_ids;
	__u32 is_singleton, class_name, class_attached;
	/* Before 3.3 those two are instance variables, found by a table or, in 3.2, by a shape. */
	__u32 class_extension, class_variables, attached_id;
	__u32 table_count, table_entries;
	__u32 vm_shapes, shape_bytes, shape_name, shape_count, shape_parent;
	__u32 string_is_apart, string_length, string_length_shift, string_pointer, string_text;
	__u32 array_is_embedded, array_items, array_pointer;
};

/* The flags of a code_record. */
enum ruby_code {
	RUBY_SINGLETON_METHOD = 1,
	/* Top levels, where the record has no name. */
	RUBY_MAIN,
	RUBY_REQUIRED,
};
