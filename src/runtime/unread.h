/* Runtimes that we recognise, but that have neither a walker nor a perf map to advise. */
#pragma once

#include "elf/elf_file.h"

/* What follows "PATH is " in a note, or NULL for nearly any file. */
const char *unread_runtime_of(const struct elf_file *elf);
