/* Inlined functions and source lines from DWARF. */
#pragma once

#include "elf/line_query.h"

/*
 * Answers the places that have no answer yet. `shared_fd` is dwz's file, or -1. Code lies at or
 * above `code_start`. False if the DWARF cannot be read. Only for a confined worker, since it maps
 * the files.
 */
bool dwarf_frames_answer(struct line_query *query, int fd, int shared_fd, uint64_t code_start);
