/* The text of source lines, from the paths in a binary's debug information or in a profile. */
#pragma once

#include "base/cleanup.h"
#include "profile/profile.h"
#include "symbol/binary.h"

/* Reads only files that the binary's owner could. `directory` is searched first, unless NULL. */
struct source_text *source_text_new(const struct binary *binary, const char *directory);
/* For a managed function, which has no binary. Both must outlive the result. */
struct source_text *source_text_of_function(const struct profile *profile,
					    const struct profile_function *function,
					    const char *directory);
void source_text_free(struct source_text *text);
DEFINE_AUTO_FREE(source_text)

/* 0 if the file cannot be had. */
uint32_t source_text_line_count(struct source_text *text, const char *path);
/* Not yet safe to print; "" if it cannot be had. */
const char *source_text_whole_line(struct source_text *text, const char *path, uint32_t line);
/* The same without its indentation. */
const char *source_text_line(struct source_text *text, const char *path, uint32_t line);
