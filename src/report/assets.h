/* The files of report/page/, which are built into the program. */
#pragma once

#include <stddef.h>

/* The text of the file whose name is the first `length` bytes of `name`, or NULL. */
const char *asset_text(const char *name, size_t length);
