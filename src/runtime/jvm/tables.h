/* HotSpot's description of its own types, which it keeps for debuggers. */
#pragma once

#include "base/intern.h"
#include "runtime/jvm/memory.h"

struct vm_entry {
	uint64_t value; /* a field's offset, a static's address, a type's size, or a constant */
	uint8_t bytes;	/* of a field; 0 if there is no such entry */
};

struct vm_tables {
	struct intern names; /* "Type::field", "Type", or a constant's */
	VECTOR(struct vm_entry) entries;
};

/* The address of an exported symbol, or 0. */
typedef uint64_t symbol_finder(void *context, const char *name);

void vm_tables_read(struct vm_tables *tables, const struct memory *memory, symbol_finder *find,
		    void *context);
void vm_tables_deinit(struct vm_tables *tables);

/* The first that is listed of some names, with spaces between them. */
struct vm_entry vm_tables_find(const struct vm_tables *tables, const char *names);
