/* Finding Go's tables in an ELF file, where they are left even by `strip`. */
#pragma once

#include "binary/elf_file.h"
#include "binary/line_query.h"
#include "binary/symbol_table.h"

bool go_binary_is_go(const struct elf_file *elf);

void go_binary_add_symbols(struct symbol_list *list, const struct elf_file *elf);

/* Answers the places in Go code. Only for a worker, since it maps the file. */
void go_binary_answer(struct line_query *query, const struct elf_file *elf);
