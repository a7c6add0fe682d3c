#pragma once

#include <stdint.h>

/* A file's first segment of code, from the multiple of its alignment where a mapping may start. */
struct code_segment {
	uint64_t offset;
	uint64_t size;	  /* 0 if unknown */
	uint64_t address; /* as linked, or NO_LINK_ADDRESS */
};

#define NO_LINK_ADDRESS UINT64_MAX
