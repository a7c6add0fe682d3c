/* The code that the walker has sent, and from a frame's word to its methods and lines. */
#pragma once

#include "runtime/jvm/scopes.h"

/* The names are ids of `texts`, where 0 is none. */
struct kept_method {
	uint32_t name, file, lines;
};

struct kept_entry {
	struct compiled code; /* its blob is 0 for anything else */
	struct kept_method method;
	int32_t pid;
	uint16_t version;
};

/* Zeroed, it is empty. */
struct kept_code {
	struct intern texts;
	struct intern serials;
	VECTOR(struct kept_entry) entries;
	struct intern inlined; /* by serial and Method */
	VECTOR(struct kept_method) methods;
};

struct java_line {
	const char *name, *file; /* the latter may be NULL */
	uint32_t line;
};

void kept_code_deinit(struct kept_code *kept);
size_t kept_code_bytes(const struct kept_code *kept);

/* `vm` is that of the record's process, which may have ended. */
void kept_code_add(struct kept_code *kept, const struct vm *vm, const struct jvm_record *record);

/* NULL if there is no such code, or it has no name. */
const struct kept_entry *kept_code_find(const struct kept_code *kept, uint32_t serial);

/*
 * Innermost first, and valid until the next change. Returns how many: one at least. Without a `vm`,
 * or once the code has been freed, a compiled method has no line and nothing inlined.
 */
size_t kept_code_lines(struct kept_code *kept, const struct kept_entry *entry, const struct vm *vm,
		       uint32_t place, struct java_line lines[MAX_SCOPES]);
