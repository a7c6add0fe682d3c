/* All that one file has said about a JIT's code, with when it said so. */
#pragma once

#include "base/intern.h"
#include "runtime/ops.h"

#define JIT_MAX_NAME_BYTES 4096 /* longer names are cut */

struct jit_code {
	uint64_t start, size;
	const char *name; /* not terminated */
	size_t name_bytes;
	struct time_span born; /* it took the place of whatever was there at some time in this */
};

enum jit_verdict {
	JIT_UNLISTED,
	JIT_NAMED,
	JIT_AMBIGUOUS,
};

struct jit_answer {
	enum jit_verdict verdict;
	const char *name; /* valid until the next addition */
	uint64_t start;
};

/* A zeroed table is empty. */
struct jit_table {
	VECTOR(struct jit_entry) entries;
	struct intern names, buckets;
	VECTOR(uint32_t) newest; /* of each bucket: an entry's index plus one */
	uint64_t levels;	 /* a bit for each size of bucket in use */
};

void jit_table_deinit(struct jit_table *table);

/* Code without a name or a size, or of 4 GiB or more, is ignored. */
void jit_table_add(struct jit_table *table, const struct jit_code *code);

/* The name that the address had throughout the span. */
struct jit_answer jit_table_find(const struct jit_table *table, uint64_t address,
				 struct time_span span);

/* About how much memory it takes. */
size_t jit_table_bytes(const struct jit_table *table);
