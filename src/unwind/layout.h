/* Where an ELF file keeps its code. */
#pragma once

#include "elf/elf_file.h"

struct extent {
	uint64_t offset, size; /* in the file; a size of 0 means that there is none */
	uint64_t address;
};

struct layout {
	const struct elf_file *elf; /* NULL unless its code is for this processor */
	uint64_t entry;		    /* an offset */
	bool is_go;
	bool lacks_libc; /* surely: it is larger than one, and imports versioned symbols */
	bool is_large_without_cfi;  /* as Chromium is */
	VECTOR(struct extent) code; /* the executable segments */
	VECTOR(struct extent) text; /* the same without the data that some linkers put in them */
	struct extent lazy_plt, plain_plts[3];
	struct extent init, fini;
};

/* Borrows `elf`, which may be NULL. Leaves out whatever is missing or corrupt. */
void layout_init(struct layout *layout, const struct elf_file *elf);
void layout_deinit(struct layout *layout);

struct extent layout_section(const struct elf_file *elf, const char *name);

/* Succeeds if the whole range is code. */
static inline bool layout_code_offset(const struct layout *layout, uint64_t address, uint64_t size,
				      uint64_t *offset)
{
	vector_for_each(code, &layout->code) {
		uint64_t skipped = address - code->address;

		if (skipped < code->size && size <= code->size - skipped) {
			*offset = code->offset + skipped;
			return true;
		}
	}
	return false;
}
