/*
 * Sources of names add what they find to a list, with aliases and overlaps. The list then becomes a
 * table of disjoint ranges that keeps only the names it needs. Positions are 32-bit file offsets.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct symbol {
	const char *name; /* not demangled */
	uint64_t start;
	bool is_shared; /* the same code has another name: an alias's, or a folded twin's */
};

/* Of symbols that start together, the first kind here wins. */
enum symbol_kind {
	SYMBOL_SIZED,
	SYMBOL_MEASURED, /* it has no size of its own, but other evidence shows where it ends */
	SYMBOL_ENTRY,	 /* only its first byte is known */
	SYMBOL_LABEL,	 /* the same, and it may be only a place inside a function */
};

struct listed_symbol {
	uint32_t start, end; /* `start` comes first, for the sort */
	uint32_t name;	     /* an index into the list's names */
	uint8_t kind;	     /* enum symbol_kind */
	uint8_t binding;     /* enum binding */
	bool borrowed;	     /* from a debug file, so the binary's own names come first */
	bool indirect;	     /* an IFUNC: the code is the resolver of the function so named */
	bool is_shared;
};

struct symbol_list {
	VECTOR(struct listed_symbol) symbols;
	VECTOR(char) names;
	uint64_t from, to; /* unless `to` is 0, only symbols that overlap this range are wanted */
};

#define auto_symbol_list __attribute__((cleanup(symbol_list_deinit)))
void symbol_list_deinit(struct symbol_list *list);

/* Negative if `a` is the better name for code at which both start. */
int symbol_list_compare(const struct symbol_list *list, const struct listed_symbol *a,
			const struct listed_symbol *b);

struct symbol_table {
	VECTOR(struct symbol_range) ranges;
	char *names;
	size_t names_size;
};

/* Leaves the list fit only to be released. */
struct symbol_table symbol_table_build(struct symbol_list *list);
void symbol_table_deinit(struct symbol_table *table);

bool symbol_table_find(const struct symbol_table *table, uint64_t offset, struct symbol *symbol);
size_t symbol_table_bytes(const struct symbol_table *table);
