/*
 * Names in the kernel's image, asked of the kernel one address at a time through BPF. That takes a
 * microsecond or two each, and reading /proc/kallsyms some 50 ms.
 */
#pragma once

#include "kernel/kallsyms.h"

/* NULL if the kernel will not tell: it hides its addresses from us, or we may not load BPF. */
struct symbol_lookup *symbol_lookup_new(void);
void symbol_lookup_free(struct symbol_lookup *lookup);

/* The start of the image's text, if the address is in that text; else 0. */
uint64_t symbol_lookup_image_base(const struct symbol_lookup *lookup, uint64_t address);

/* False if only kallsyms can tell. The name lives as long as `lookup`. */
bool symbol_lookup_find(struct symbol_lookup *lookup, uint64_t address,
			struct kernel_function *ret);
