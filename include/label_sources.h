/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a process keeps the labels that it publishes. User space finds that out, and BPF reads
 * them. */
#pragma once

#include "arch.h"

#define MAX_LABEL_SOURCES 4096

struct go_label_layout {
	__u16 current;	/* m.curg; 0 if it is no Go program that we know */
	__u16 labels;	/* g.labels */
	__u32 is_slice; /* and else a map */
};

/* A thread-local variable. */
struct tls_place {
	__s64 offset; /* from the thread pointer, or in its module's block */
	__u32 module; /* 0 if it is static */
	__s16 vector; /* where the pointer to the modules' blocks is, from the thread pointer */
	__u8 stride;  /* of that vector */
	__u8 is_known;
};

/* By pid. */
struct label_source {
	__u64 stack_start; /* tells it from a later program with the pid */
	struct go_label_layout go;
	struct tls_place thread_context;
	__u64 has_process_context;
};

/* OpenTelemetry's record. Its attributes follow. */
struct thread_context {
	__u8 trace_id[16], span_id[8];
	__u8 valid, trace_flags;
	__u16 size;
};
