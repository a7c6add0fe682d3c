/* The files that samples have run in, by the numbers that the BPF programs gave them. */
#pragma once

#include "loader/sampler.h"
#include "unwind/cfi.h"

struct code_file {
	char *path;
	struct binary *binary; /* NULL if it could not be opened */
	struct cfi *cfi;       /* NULL too if no event uses unwind data */
	bool retired;	       /* about to be freed, so its frames must be named now */
};

/* `budget` is for the symbols and unwind data of files that have fallen idle. */
struct files *files_new(struct sampler *sampler, bool use_unwind_data, uint64_t budget);
void files_free(struct files *files);

/* Opens and reads the files that a buffer announces. Call it first, as their processes may go. */
void files_take_announcements(struct files *files, const struct buffer *buffer);

/* NULL if there is no such file any more. */
const struct code_file *files_get(const struct files *files, uint32_t number);
void files_note_use(struct files *files, uint32_t number);

/* A `rule_finder` over `struct files`. Loads the frame's chunk into the rule store if need be. */
const struct unwind_rule *files_find_rule(void *context, uint64_t frame);

/*
 * Call these after each drain, in this order. Files that were retired before it can be in no later
 * sample: once their frames are named, they are freed and others may be retired.
 */
bool files_any_retired(const struct files *files);
void files_tidy(struct files *files);
