/* Finding Go's tables in an ELF file, where they are left even by `strip`. */
#pragma once

#include "elf/elf_file.h"
#include "elf/line_query.h"
#include "elf/symbol_table.h"

bool go_binary_is_go(const struct elf_file *elf);

void go_binary_add_symbols(struct symbol_list *list, const struct elf_file *elf);

/* A function and its table of frame sizes. The name lasts only while it is visited. */
struct go_code {
	const char *name;
	struct file_extent text;
	uint64_t frame_sizes_offset;
	bool sets_sp; /* in ways that the table does not describe */
};

typedef void go_code_visitor(void *context, const struct go_code *code);
void go_binary_visit_code(const struct elf_file *elf, go_code_visitor *visit, void *context);

/* Answers the places in Go code. Only for a worker, since it maps the file. */
void go_binary_answer(struct line_query *query, const struct elf_file *elf);
