/* The functions in /proc/kallsyms. It gives no sizes, so each ends where the next symbol starts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/cleanup.h"

struct kernel_function {
	const char *name; /* NULL if no function holds the address */
	uint64_t start;
	bool in_text; /* it is at least known to be in the code of the image or module */
};

enum kallsyms_part {
	KALLSYMS_IMAGE = 1,
	KALLSYMS_MODULES = 2, /* they come last, so without them the reading stops early */
};

/* A NULL stream gives no symbols. Without `with_image`, only those of modules are kept. */
struct kallsyms *kallsyms_read(FILE *stream, bool with_image);
/* Nor does a file that cannot be opened. `parts` is a set of the above. */
struct kallsyms *kallsyms_read_file(const char *path, unsigned int parts);
void kallsyms_free(struct kallsyms *symbols);
DEFINE_AUTO_FREE(kallsyms)

/* Whether the kernel gave no addresses. */
bool kallsyms_hidden(const struct kallsyms *symbols);
/* The start of the image's text, if the address is in that text; else 0. */
uint64_t kallsyms_image_base(const struct kallsyms *symbols, uint64_t address);

/* `module` is "[xfs]", or "" for the image. */
struct kernel_function kallsyms_find(const struct kallsyms *symbols, const char *module,
				     uint64_t address);

/*
 * Of the symbols at one address the kernel prints the first. Whether a name that it printed is no
 * function's, or of a kind that often has a better alias.
 */
bool kallsyms_may_prefer_another(const char *name);
