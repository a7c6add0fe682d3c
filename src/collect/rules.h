/* Loading unwind rules into the table that BPF reads, as samples need them. */
#pragma once

#include "loader/sampler.h"
#include "unwind/cfi.h"
#include "unwind/table_writer.h"

struct rules {
	struct table_writer writer;
	uint64_t rested_at_ns; /* when the time spent loading will have been made up for */
	bool is_full;
};

void rules_init(struct rules *rules, struct sampler *sampler);
void rules_deinit(struct rules *rules);

void rules_begin_drain(struct rules *rules, uint64_t now_ns);

/*
 * Loads the chunk of the frame, with no rules if `cfi` is NULL. Returns false if the file has
 * changed since it was opened. Do not call it while the table `is_full`.
 */
bool rules_load(struct rules *rules, struct cfi *cfi, uint64_t frame);
