/* The files of report/page/, which are built into the program. */
#pragma once

#include <stddef.h>

#include "base/embed.h"

struct asset {
	const char *name, *text;
};

#define EMBED_ASSET(directory, stem, ending) \
	EMBED_FILE(asset_##stem##_##ending, directory "/" #stem "." #ending);
#define ASSET_ENTRY(stem, ending) { #stem "." #ending, asset_##stem##_##ending },

/* The text of the file whose name is the first `length` bytes of `name`, or NULL. */
const char *asset_text(const char *name, size_t length);
