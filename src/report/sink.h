/*
 * Writing to a file, or to a reader that may be slow or absent. Plain stdio would forget the cause
 * of a failure, and take a signal or a full pipe for one.
 */
#pragma once

#include <stdio.h>

struct sink {
	FILE *stream;
	char *buffer;
	int fd;
	size_t most_at_once; /* so that a write to a pipe with any room does not block */
	int failure;
};

/* The descriptor stays the caller's, and the sink must not move. */
void sink_open(struct sink *sink, int fd);
/* Returns the errno of the first failure, or 0. EINTR: we were asked to stop, and nobody read. */
int sink_close(struct sink *sink);

/* Opens a device, or a FIFO once it has a reader. Fails with EINTR if we are asked to stop. */
int open_in_place(const char *path);
