/*
 * A regular file that appears under its name whole or not at all. A symlink is written through,
 * and a replaced file's owner and permissions carry over. Failures return -1 and set errno.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/cleanup.h"

struct atomic_file {
	int fd;
	char *path;	 /* with symlinks followed */
	char *temporary; /* the name that it has meanwhile, or NULL */
	sigset_t old_signals;
};

int atomic_file_create(const char *path, struct atomic_file **ret);
/* Discards the file unless it was committed. Keeps errno. */
void atomic_file_free(struct atomic_file *file);
DEFINE_AUTO_FREE(atomic_file)

/* `fd` stays open, and may be taken. */
int atomic_file_commit(struct atomic_file *file);
