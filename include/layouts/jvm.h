/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the walker of HotSpot is told of a process, and what it sends back. */
#pragma once

#include "records.h"

#define JVM_CODE_HEAPS 3
/* A process has one of so many slots of runtime_tables.processes, from that of its pid on. */
#define JVM_SLOT_WAYS 8
/* The most that is read of CollectedHeap, and of a CodeHeap's counters. */
#define JVM_STATE_BYTES 128

/* Offsets of fields, and with _bytes the sizes of types, by the names in HotSpot's own tables. */
struct jvm_layout {
	__u16 version;
	__u16 heap_bytes, heap_collections;
	__u16 code_heap_state_bytes, segment_shift, block_bytes;

	__u16 blob_bytes, blob_name, blob_size, blob_header_size;
	__u16 blob_frame_size, blob_frame_complete, blob_code;
	__u16 nmethod_bytes, nmethod_method, nmethod_id, nmethod_entry;
	__u16 nmethod_deopt, nmethod_deopt_handle, nmethod_original_pc;
	__u8 has_code_pointers; /* the code's start and the handlers are no offsets */
	__u8 has_entry_offset;	/* the verified entry is no pointer */

	__u16 method_const;
	__u16 const_bytes, const_words, const_pool, const_flags, const_code_size, const_name;
	__u16 pool_bytes, pool_holder;
	__u16 pool_source, klass_source; /* one of them is 0 */
	__u16 klass_name, symbol_length, symbol_body;

	__u16 thread_stack; /* its base, and then its size */
	__u16 thread_anchor, wrapper_anchor;
	__u16 bytecode_slot, wrapper_slot; /* in bytes below a frame pointer */

	/* Where a virtual thread keeps the frames that are not on its carrier's stack; or 0. */
	__u16 chunk_frames, chunk_sp, chunk_bottom, chunk_parent, continuation_tail;
	__u8 chunk_bottom_is_argsize;
	__u8 oop_bytes, oop_shift;
	__u8 hides_collections; /* Shenandoah may unload classes without counting a collection */
	__u16 chunk_size;
};

/* It counts from the start of all code. */
struct jvm_range {
	__u32 offset, bytes;
};

struct jvm_code_heap {
	struct jvm_range range;
	__u64 segment_map;
	__u64 state; /* the address of its counters and free list */
};

struct jvm_process {
	__u32 pid; /* written last; 0 if the slot is free */
	__u32 call_stub_return;
	__u64 stack_start; /* tells it from the next program with this pid */
	__u64 seed;	   /* with a new one, all code is sent again */
	__u64 code_start, library_start;
	__u32 code_bytes, library_bytes;
	__u64 collected_heap, oop_base;
	struct jvm_range interpreter, method_entries;
	struct jvm_code_heap heaps[JVM_CODE_HEAPS];
	struct jvm_layout layout;
};

enum jvm_record_type {
	JVM_PROCESS, /* it has HotSpot, and no slot */
	JVM_INTERPRETED,
	JVM_COMPILED,
	JVM_STUB,
};

enum jvm_part {
	JVM_CLASS,
	JVM_NAME,
	JVM_FILE,
	JVM_LINES,
	JVM_PARTS,
};

#define JVM_NAME_BYTES 1024
#define JVM_STUB_NAME_BYTES 64
#define JVM_LINES_BYTES 4096

/* Code, sent once. Frames are kept_word()s with its serial number. */
struct jvm_record {
	struct record header;
	__u16 kind; /* as in a code_record */
	__u8 type;
	__u8 is_whole; /* else a page was not in memory, and there are no parts */
	__u32 serial;
	__u32 pid, compile_id;
	__u64 blob;
	__u64 method, const_method; /* or a stub's name, or an address in a process's HotSpot */
	__u16 sizes[JVM_PARTS];
	char parts[0];
};
_Static_assert(sizeof(struct jvm_record) == 56, "implicit padding");

/* A frame's place is its bytecode's index, or its offset in compiled code; or else this. */
#define JVM_NO_PLACE ((1 << KEPT_PLACE_BITS) - 1)
/* Added to the offset of an interrupted instruction, as opposed to a call's last byte. */
#define JVM_NO_CALL (1 << (KEPT_PLACE_BITS - 1))
#define JVM_UNKNOWN_SERIAL 0

/* The label of a thread: its Thread, and above that the low bits of the id that it sees itself. */
#define JVM_THREAD_BITS 48
