/*
 * Names for kernel addresses. The kernel's image never changes, but modules and BPF programs come
 * and go and reuse each other's addresses. So an address is tied to its owner soon after it was
 * sampled, which is cheap, and named later, which reads kallsyms once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct kernel_name {
	const char *object;   /* "[kernel.kallsyms]", "[xfs]", "[bpf]", "[unknown]" */
	const char *function; /* NULL if no symbol is known to hold the address */
	uint64_t start;	      /* of the function */
	uint64_t base;	      /* of the object, for "[xfs+0x1a20]"; 0 if unknown */
};

struct kernel_listing;
struct bpf_programs;

/* What stands in for the running kernel in tests. */
struct kernel_source {
	const char *root; /* holds proc/kallsyms, proc/modules and sys/module */
	void (*add_programs)(struct kernel_listing *listing, struct bpf_programs *programs);
};

/* Lists the modules and BPF programs that are loaded now. */
struct kernel_code *kernel_code_new(void);
struct kernel_code *kernel_code_new_from(const struct kernel_source *source);
void kernel_code_free(struct kernel_code *code);
DEFINE_AUTO_FREE(kernel_code)

/* Reads the symbols now, which takes some 60 ms, and not for the first name. */
void kernel_code_read_ahead(struct kernel_code *code);

/* Lists them again. Call it between collecting samples and asking for their owners. */
void kernel_code_refresh(struct kernel_code *code);

/*
 * Frees what is known of code that is no longer loaded. Its owners' ids will be given to other
 * code, so call this only when every frame that has one has been named and forgotten.
 */
void kernel_code_forget_unloaded(struct kernel_code *code);

/* Who held an address that was sampled between the last two listings. */
uint32_t kernel_code_owner(const struct kernel_code *code, uint64_t address);

/* The strings live until their owner is forgotten. */
struct kernel_name kernel_code_name(struct kernel_code *code, uint32_t owner_id, uint64_t address);

/* Whether naming found the kernel's addresses hidden from us (kptr_restrict, no CAP_SYSLOG). */
bool kernel_code_hidden(const struct kernel_code *code);
