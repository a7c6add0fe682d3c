/* An open file, and what shows whether its contents have changed since. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct held_file {
	int fd; /* -1 if there is no file */
	off_t size;
	struct timespec modified, changed;
	nlink_t links;
};

#define NO_HELD_FILE ((struct held_file){ .fd = -1 })

/* Takes over `fd`. Call it before reading anything. */
struct held_file held_file_from(int fd);
void held_file_close(struct held_file *file);

/* True also if there is no file. */
bool held_file_unchanged(const struct held_file *file);
