#pragma once

#include "elf/elf_file.h"
#include "label_sources.h"

/* The N of go1.N, or 0 if it is no 64-bit Go program. */
unsigned int go_minor_version(const struct elf_file *elf);

/* Zeroed for a version that we do not know. */
struct go_label_layout go_label_layout(unsigned int minor);

#define NEWEST_GO_WITH_LABELS 26
