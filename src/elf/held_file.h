/* An open file, and what shows whether its contents have changed since. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#define NOBODY 65534

struct held_file {
	int fd; /* -1 if there is no file */
	off_t size;
	struct timespec modified, changed;
	nlink_t links;
	uid_t owner;
};

#define NO_HELD_FILE ((struct held_file){ .fd = -1 })

/* Takes over `fd`. Call it before reading anything. */
struct held_file held_file_from(int fd);
void held_file_close(struct held_file *file);

/* True also if there is no file. */
bool held_file_unchanged(const struct held_file *file);

/*
 * Opens a file whose path someone else chose, or returns -1. No link leads out of `root_fd`, which
 * is -1 for our own root.
 */
int open_regular_file(int root_fd, const char *path);
/* The same, but only a file that `author`, who chose the path, could read. */
int open_regular_file_for(uid_t author, int root_fd, const char *path);
/*
 * The same for a path that had no link in it when it was sampled. Anyone may have put one there
 * since, so root follows it only to what all may read.
 */
int open_recorded_path(const char *path);
/* The same for a link in /proc that the kernel made, such as those in map_files. */
int open_regular_link(const char *path);
