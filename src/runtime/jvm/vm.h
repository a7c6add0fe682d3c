/* All that is known of one running HotSpot. */
#pragma once

#include "layouts/jvm.h"
#include "runtime/jvm/tables.h"

#define OLDEST_JAVA 8
#define NEWEST_JAVA 25

struct vm {
	struct memory memory;
	struct jvm_process shared; /* what the walker needs too */

	/* Of a compiled method's debug data. Those that a version lacks have no bytes. */
	struct vm_entry immutable_data, mutable_data, relocation_size, data_offset;
	struct vm_entry pcs, pcs_end, scopes, metadata;
	uint16_t block_used, pc_bytes, pc_offset, pc_scope;

	/* Of classes' fields. */
	uint16_t klass_constants, klass_fields, klass_layout;
	bool has_field_stream;

	/* For threads' names. `thread_name` is 0 if Java's cannot be read. */
	uint64_t first_thread, thread_list; /* statics; a version has one of them */
	uint16_t thread_next, list_length, list_threads;
	uint16_t thread_os, os_thread_id, thread_object, native_thread_name;
	uint16_t thread_name, string_value, string_coder, array_length, array_data;
	bool has_oop_handles, has_colored_oops;
};

enum vm_reading {
	VM_READ,
	VM_STARTING, /* it may be ready later */
	VM_UNKNOWN,  /* shared.layout.version says what it is */
};

/* Fills in a vm that has only its memory. */
enum vm_reading vm_read(struct vm *vm, const struct vm_tables *tables);
