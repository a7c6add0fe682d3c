/* Finding config files, deciding whether to trust them, and reading their lines. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct config_line {
	const char *path;
	int number;
	unsigned int file_rank; /* a higher one wins */
	/* We are root, and the file belongs to the user who ran sudo. */
	bool lesser_owner;
	const char *section, *key; /* in lower case, with '-' for '_' */
	const char *value;	   /* without its quotes; NULL for a bare key */
};

/* The line's strings last for the call. Errors get the file's name and the line's number. */
typedef int config_visitor(void *context, const struct config_line *line, struct error *err);

/* Visits the files in rising order of rank. */
int config_files_read(config_visitor *visit, void *context, struct error *err);

/* Puts the place before the error's message, and returns -1. */
int config_blame(const char *path, int line_number, struct error *err);
