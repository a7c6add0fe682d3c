/* The code that a perf.data file's mappings hold: its unwind rules, and at the end its names. */
#pragma once

#include "perf/header.h"
#include "profile/builder.h"
#include "symbol/search.h"
#include "unwind/table_writer.h"

enum perf_code_kind {
	PERF_CODE_FILE,
	PERF_CODE_ANONYMOUS,
	PERF_CODE_KERNEL,
	PERF_CODE_MODULE,
	PERF_CODE_KERNEL_FUNCTION, /* such as a BPF program; its `path` is its name */
};

/* It is compared bytewise. */
struct perf_code_key {
	uint32_t kind;	 /* enum perf_code_kind */
	int32_t pid;	 /* of anonymous code */
	uint64_t base;	 /* the address of offset 0, unless it is a file */
	uint64_t anchor; /* where the kernel had the symbol that its path ends in */
	uint64_t inode, generation;
	uint32_t path, build_id; /* in `texts` */
};

struct perf_code {
	const struct perf_header *header;
	struct symbol_search *search; /* NULL: open nothing */
	uint64_t recorded_by_ns;      /* files that changed later are not those that ran */
	struct intern texts, keys;
	VECTOR(struct perf_file) files; /* of `keys` */
	size_t open_count;
	struct table_writer rules;
};

void perf_code_deinit(struct perf_code *code);

/* The number that its frames have (frame.h), or 0 if there are too many. */
uint32_t perf_code_add(struct perf_code *code, struct perf_code_key key, const char *path,
		       const char *build_id);

/* A rule_finder. */
const struct unwind_rule *perf_code_rule(void *context, uint64_t frame);

/* Fills in the builder's frame for each word. */
void perf_code_name(struct perf_code *code, struct profile_builder *builder, bool source_lines,
		    const uint64_t *words, size_t count, uint32_t *frames);
