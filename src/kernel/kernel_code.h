/*
 * Names for kernel addresses. The kernel's image never changes, but modules and BPF programs come
 * and go and reuse each other's addresses. So the collector ties an address to its owner soon after
 * it was sampled, which is cheap, and the symbolizer names it later, which may read kallsyms.
 *
 * Each of the two groups of functions below belongs to one thread at a time. The two threads may
 * run at once, and the collector never waits for a file that the symbolizer reads.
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
	const char *root; /* holds proc/kallsyms, proc/modules, sys/module and sys/kernel */
	void (*add_programs)(struct kernel_listing *listing, struct bpf_programs *programs);
	uint32_t (*next_program)(uint32_t id); /* the least id above this one, or 0 */
	bool is_running;		       /* so it can be asked for names directly */
};

/* Lists the modules and BPF programs that are loaded now. It does not read kallsyms. */
struct kernel_code *kernel_code_new(void);
struct kernel_code *kernel_code_new_from(const struct kernel_source *source);
void kernel_code_free(struct kernel_code *code);
DEFINE_AUTO_FREE(kernel_code)

/* The collector's. */

/*
 * Call it once when our own programs are loaded, before sampling starts, and then at every drain,
 * just before the buffers are swapped. It costs two system calls unless code has been loaded.
 */
void kernel_code_refresh(struct kernel_code *code);

/*
 * Who held an address that was sampled since the previous drain; call it after the swap. An address
 * in the image costs no system call, and a module or program one a drain. The answer is that
 * drain's: code that is unloaded later keeps its id until it is forgotten, and then loses it.
 */
uint32_t kernel_code_owner(struct kernel_code *code, uint64_t address);

/* Call it on closing a segment, and pass the result on with it. */
uint64_t kernel_code_mark(struct kernel_code *code);

/* The symbolizer's. */

/* The strings live until their owner is forgotten. */
struct kernel_name kernel_code_name(struct kernel_code *code, uint32_t owner_id, uint64_t address);

/*
 * Call it once the segment of this mark and all earlier ones are named. It frees what is known of
 * code that no later segment can hold, and its ids will be given to other code: so no frame with an
 * owner, nor a name cached for one, may be carried from one segment to the next.
 */
void kernel_code_forget_unloaded_before(struct kernel_code *code, uint64_t mark);

/* Whether naming found the kernel's addresses hidden from us (kptr_restrict, no CAP_SYSLOG). */
bool kernel_code_hidden(const struct kernel_code *code);
