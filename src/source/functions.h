/* The functions of a file that can be probed. */
#pragma once

#include "base/error.h"
#include "elf/object_file.h"
#include "elf/symbol_table.h"
#include "symbol/demangle.h"

struct function_file {
	struct object_file *object;
	struct symbol_list list; /* with PLT stubs from `first_stub` on */
	size_t first_stub;
	struct demangler demangler;
	bool is_go;
	bool keeps_aliases; /* in what is found, which otherwise has each address once */
};

/* Leaves `fd` alone. Fails unless it is a program or library for this machine. */
int function_file_open(int fd, const char *path, struct function_file **ret, struct error *err);
void function_file_free(struct function_file *file);
DEFINE_AUTO_FREE(function_file)

struct function {
	const char *name; /* demangled; it lives as long as the file */
	uint64_t start;
	bool is_go;
};

typedef VECTOR(struct function) function_list;

/* Appends those that a raw or demangled name or a glob names. */
void functions_match(struct function_file *file, const char *pattern, function_list *found);
/* The same, but none is an error that names the nearest. */
int functions_find(struct function_file *file, const char *pattern, function_list *found,
		   struct error *err);

static inline const char *function_symbol_name(const struct function_file *file,
					       const struct listed_symbol *symbol)
{
	return file->list.names.items + symbol->name;
}

bool is_glob(const char *pattern);

/* "did you mean 'a' or 'b'? ", or "". The caller frees it. */
char *suggest_few(const char *word, const char **names, size_t count);
