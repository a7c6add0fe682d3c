/* The files that samples have run in, by the numbers that the BPF programs gave them. */
#pragma once

#include "collect/decoder.h"
#include "collect/segment.h"
#include "loader/sampler.h"

struct files_options {
	struct sampler *sampler;
	struct runtimes *runtimes;
	struct file_listener listener;
	bool use_unwind_data;
	uint64_t budget; /* past it, files that have fallen idle are closed */
};

struct files *files_new(const struct files_options *options);
/* The listener gets all files as closed. The sampler may have been freed. */
void files_free(struct files *files);

/*
 * Opens the files that a buffer reports. Call it first, as their processes may go. It also has the
 * decoder find rules here, and note the files in use.
 */
void files_begin_drain(struct files *files, const struct buffer *buffer, struct decoder *decoder);

/*
 * Files that were evicted before this drain can be in no later sample, so they are closed, and
 * their frames in the aggregate go with them to be named. Then others may be evicted.
 */
void files_end_drain(struct files *files, struct aggregate *aggregate, bool has_room_for_names);

/* Of symbols and unwind data, as of a recent drain. */
size_t files_bytes(const struct files *files);

/* All that are open, sorted. */
code_file_list files_list(const struct files *files);
