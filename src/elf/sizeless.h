/* Evidence for where a function ends when its symbol does not say. */
#pragma once

#include "elf/eh_frame_hdr.h"

struct sizeless_ruler {
	const struct elf_file *binary;
	const Elf64_Shdr *init, *fini;
	bool has_read_table;
	struct eh_frame_hdr header;
	struct eh_frame_hdr_entry *table; /* NULL if it is absent or unusable */
};

struct sizeless_ruler sizeless_ruler_for(const struct elf_file *binary);
#define auto_sizeless_ruler __attribute__((cleanup(sizeless_ruler_deinit)))
void sizeless_ruler_deinit(struct sizeless_ruler *ruler);

/* The size of the function that starts at the address; 0 if nothing proves one. */
uint64_t sizeless_measure(struct sizeless_ruler *ruler, const char *name, uint64_t address);
