/* Names for a perf.data file's kernel addresses, if the kernel that runs now is that one. */
#pragma once

#include "kernel/kernel_code.h"
#include "perf/code.h"

#define KERNEL_PATH "[kernel.kallsyms]"

struct perf_kernel {
	struct kernel_code *code; /* NULL if it is another */
	uint64_t shift;		  /* from its addresses then to those now */
	bool is_same_boot, has_noted;
};

bool perf_kernel_is_our_release(const struct perf_header *header);

/* The image's path ends in the name of a symbol, whose address was `anchor`. */
struct perf_kernel perf_kernel_match(const struct perf_header *header,
				     const struct profile_mapping *image, uint64_t anchor);
void perf_kernel_deinit(struct perf_kernel *kernel);

uint32_t perf_kernel_frame(struct perf_kernel *kernel, struct profile_builder *builder,
			   enum perf_code_kind kind, const char *path, uint64_t address);
