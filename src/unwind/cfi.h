/* A file's unwind data. Positions are file offsets. */
#pragma once

#include "elf/object_file.h"
#include "unwind/chunk.h"

/*
 * Reads nothing yet, and never fails. The object file must outlive the result. One thread may call
 * cfi_chunk() while others call the rest.
 */
struct cfi *cfi_new(const struct object_file *object);

void cfi_free(struct cfi *cfi);
DEFINE_AUTO_FREE(cfi)

/* The rules of the chunk that holds the offset. NULL if the file has changed since. */
struct chunk *cfi_chunk(struct cfi *cfi, uint64_t offset);

#define CFI_NO_CHUNK UINT64_MAX

/*
 * The start of the first chunk with code in it, from the one that holds the offset on. Reads
 * nothing. A hostile file may claim any number of them.
 */
uint64_t cfi_next_chunk(const struct cfi *cfi, uint64_t offset);

/* From the FDEs, or the instructions if the chunk's rules came first. Reads nothing if the offset's
 * chunk has been asked for before. */
bool cfi_function_start(struct cfi *cfi, uint64_t offset, uint64_t *start);

size_t cfi_bytes(const struct cfi *cfi);
