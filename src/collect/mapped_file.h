/* Opening the very file that a sample ran in, wherever its process keeps it. */
#pragma once

#include "loader/sampler.h"

struct mapped_file {
	char *path;  /* as its process sees it */
	int fd;	     /* -1 if it was not found */
	int root_fd; /* what `path` is relative to; -1 for our own root */
};

void mapped_file_open(struct mapped_file *file, struct sampler *sampler,
		      const struct file_record *record);
void mapped_file_deinit(struct mapped_file *file);

/* Whether `fd` still holds what the sample ran. */
bool mapped_file_matches(struct sampler *sampler, int fd, const struct file_identity *sampled);
