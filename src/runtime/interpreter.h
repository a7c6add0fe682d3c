/*
 * Interpreters whose frames the BPF programs walk. Each has a file here, which finds it in a binary
 * and reads its line tables, and a walker in bpf/.
 */
#pragma once

#include "elf/elf_file.h"
#include "runtime_records.h"

struct interpreter_support {
	/* Leaves `found` alone if the file holds no such interpreter, or one that we cannot walk.
	 */
	void (*detect)(const struct elf_file *elf, const char *path, struct runtime_binding *found);
	enum interpreter_kind first_kind, last_kind;
	/* 0 if the table has no line for the instruction. */
	uint32_t (*line_of)(const uint8_t *table, size_t size, uint32_t first_line,
			    uint32_t instruction);
};

extern const struct interpreter_support python_support;

/* Its kind is INTERPRETER_NONE for nearly every file. One of an unknown version gets a note. */
struct runtime_binding interpreter_detect(int fd, const char *path);

/* The name or the file of some code, as UTF-8, for the caller to free. */
char *interpreter_code_text(const struct code_record *code, enum code_part part);
uint32_t interpreter_code_line(const struct code_record *code, uint32_t instruction);
