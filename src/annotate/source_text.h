/* The text of source lines, from the paths in a binary's debug information. */
#pragma once

#include "base/cleanup.h"
#include "symbol/binary.h"

/* Reads only files that the binary's owner could. */
struct source_text *source_text_new(const struct binary *binary);
void source_text_free(struct source_text *text);
DEFINE_AUTO_FREE(source_text)

/* Without the space around it, and not yet safe to print; "" if it cannot be had. */
const char *source_text_line(struct source_text *text, const char *path, uint32_t line);
