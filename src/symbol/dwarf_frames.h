/* Inlined functions and source lines from DWARF. */
#pragma once

#include "elf/line_query.h"

struct dwarf_files {
	int fd;
	uint64_t offset; /* of the ELF file in it */
	int extra_fd;	 /* dwz's file, or one for split_dwarf_new(); or -1 */
};

/*
 * Answers the places that have no answer yet. Code lies at or above `code_start`. False if the
 * DWARF cannot be read. Only for a confined worker, since it maps the files.
 */
bool dwarf_frames_answer(struct line_query *query, const struct dwarf_files *files,
			 uint64_t code_start);
