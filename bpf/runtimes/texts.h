/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For names that have no hash or length of their own. */
#pragma once

#include "runtimes/interpreter.h"

#define HASHED_TEXT_BYTES 256
#define STRING_PIECE_BYTES 128

/* Of a text's length and its end, which is where paths and qualified names differ. */
GLOBAL __u64 runtime_hash_text(struct cpu_state *cpu, __u64 address, __u64 bytes)
{
	__u64 hash = bytes, size = bytes < HASHED_TEXT_BYTES ? bytes : HASHED_TEXT_BYTES;

	if (!cpu || !loaded_runtimes())
		return 0;
	*(__u64 *)&cpu->runtime.object[masked(size & -8, RUNTIME_OBJECT_BYTES)] = 0;
	if (!runtime_read_object(cpu, address + bytes - size, size))
		return 0;
	for (__u64 at = 0; at < HASHED_TEXT_BYTES && at < size; at += 8)
		hash = hash_word(hash, object_field(cpu, __u64, at));
	return hash;
}

/* Of a C string, as far as it can be read; it stops a little past MAX_NAME_BYTES. */
GLOBAL __u64 runtime_string_length(struct cpu_state *cpu, __u64 address)
{
	__u64 length = 0;

	if (!cpu || !loaded_runtimes())
		return 0;
	for (int piece = 0; piece <= MAX_NAME_BYTES / STRING_PIECE_BYTES + 1; piece++) {
		/* In aligned pieces, since the next page may be missing. */
		__u64 size = STRING_PIECE_BYTES - (address + length) % STRING_PIECE_BYTES;

		cpu->runtime.object[masked(size, RUNTIME_OBJECT_BYTES)] = 0;
		if (!runtime_read_object(cpu, address + length, size))
			break;

		long copied =
			bpf_probe_read_kernel_str(cpu->runtime.object + RUNTIME_OBJECT_BYTES / 2,
						  STRING_PIECE_BYTES + 1, cpu->runtime.object);

		length += copied - 1;
		if ((__u64)copied <= size)
			break;
	}
	return length;
}
