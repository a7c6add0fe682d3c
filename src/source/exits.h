/* Where a function begins and ends, by its instructions. Positions are file offsets. */
#pragma once

#include "source/functions.h"
#include "symbol/binary.h"

/* In Go that is past the check of the stack, after which a call may begin anew. */
uint64_t function_entry(const struct function_file *file, const struct function *function);

struct function_exits {
	offset_list returns; /* its own, and those of the functions that it ends by jumping to */
	/* Jumps to library functions that no exception passes, so a return probe is harmless. */
	offset_list safe_jumps;
	const char *unseen; /* a function elsewhere that it may end in, or NULL */
	bool loops;	    /* it jumps to its entry */
};

void function_exits_deinit(struct function_exits *exits);
#define auto_function_exits __attribute__((cleanup(function_exits_deinit)))

/* False if the code cannot be read for sure. A probe within an instruction would corrupt it. */
bool function_find_exits(const struct function_file *file, const struct function *function,
			 struct function_exits *exits);
