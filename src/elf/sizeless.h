/* Evidence for where a function ends when its symbol does not say. */
#pragma once

#include "elf/elf_file.h"

struct sizeless_ruler {
	const struct elf_file *binary;
	const Elf64_Shdr *init, *fini;
	bool index_read;
	uint64_t index_address;
	struct unwind_index *index; /* .eh_frame_hdr; NULL if it is absent or unusable */
};

struct sizeless_ruler sizeless_ruler_for(const struct elf_file *binary);
#define auto_sizeless_ruler __attribute__((cleanup(sizeless_ruler_deinit)))
void sizeless_ruler_deinit(struct sizeless_ruler *ruler);

/* The size of the function that starts at the address; 0 if nothing proves one. */
uint64_t sizeless_measure(struct sizeless_ruler *ruler, const char *name, uint64_t address);
