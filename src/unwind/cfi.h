/* A file's unwind data. Positions are file offsets. */
#pragma once

#include "symbol/binary.h"
#include "unwind/chunk.h"

/* Notes where each function's data is. Never fails. The binary must outlive the result. */
struct cfi *cfi_open(const struct binary *binary);
void cfi_free(struct cfi *cfi);
DEFINE_AUTO_FREE(cfi)

/* The rules of the chunk that holds the offset. NULL if the file has changed since. */
struct chunk *cfi_chunk(const struct cfi *cfi, uint64_t offset);

bool cfi_function_start(const struct cfi *cfi, uint64_t offset, uint64_t *start);

size_t cfi_bytes(const struct cfi *cfi);
