/* Opening the very file that a sample ran in, wherever its process keeps it. */
#pragma once

#include "loader/sampler.h"

struct announced_file {
	char *path;  /* as its process sees it */
	int fd;	     /* -1 if it was not found */
	int root_fd; /* what `path` is relative to; -1 for our own root */
};

void announced_file_open(struct announced_file *file, struct sampler *sampler,
			 const struct file_record *record);
void announced_file_deinit(struct announced_file *file);

/* Whether `fd` still holds what the sample ran. */
bool announced_file_matches(struct sampler *sampler, int fd, const struct file_identity *sampled);
