/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The walker's state, and what the decoders in include/v8/ need to run in BPF. */
#pragma once

#include "runtimes/interpreter.h"
#include "v8/state.h"

#define V8_SEEN_SCRIPTS 512

/* A frame pointer's slots, each 0 if it has not been pushed yet. */
struct v8_frame {
	__u64 marker; /* twice the type of a frame without a function, or else a context */
	__u64 closure;
	__u64 bytecode, offset; /* if it is interpreted */
};

struct v8_walk {
	__u64 epoch;	  /* see v8_epoch_of() */
	__u64 heap;	  /* that of the last stack, until this one shows its own */
	__u64 heap_epoch; /* 0 unless that heap has been read in this walk */
	bool has_epoch;	  /* this walk has looked for it */
	__u32 steps_left;

	/* The frame in hand. */
	struct v8_frame frame;
	__u64 native;	 /* as a native frame; 0 if its instruction is unknown */
	__u64 leaf;	 /* a builtin that runs on this frame, and has yet to be pushed */
	__u64 shared;	 /* of its closure, or 0 */
	__u64 id;	 /* under which the answer to the query may be cached */
	bool is_guessed; /* its instruction came from the top of the stack */
	bool asks_by_frame;

	struct v8_query query;
	struct v8_text text;
	struct v8_function_record function;
	struct v8_inlined_record inlined;

	/* These outlast the walk, unless another runtime's comes between. They only set a pace. */
	__u64 rested_ns;
	__u8 seen_scripts[V8_SEEN_SCRIPTS];
};

typedef struct cpu_state v8_memory;

#define V8_FUNCTION GLOBAL

#define v8_is_usable(cpu) ((cpu) && walker_is_loaded(RUNTIME_V8))
#define v8_walk(cpu) runtime_scratch(cpu, struct v8_walk)
#define v8_layout(cpu) runtime_layout(cpu, struct v8_layout)
#define v8_object(cpu) ((__u64 *)__builtin_assume_aligned((cpu)->runtime.object, 8))
#define v8_text(cpu) (&v8_walk(cpu)->text)
#define v8_query(cpu) (&v8_walk(cpu)->query)
#define v8_read runtime_read
#define v8_stream_read(cpu, address, word) stack_read(&(cpu)->stack, address, word)

#define v8_repeat(count, step, cpu)                  \
	({                                           \
		struct cpu_state *context_ = (cpu);  \
		bpf_loop(count, step, &context_, 0); \
	})
