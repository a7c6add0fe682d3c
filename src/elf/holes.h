/* A hole in a file costs its author nothing, so it must not cost us time or memory. */
#pragma once

#include <stdint.h>

/* For a table, which never has a block of zeros: its size up to the first hole, unless it is small.
 */
uint64_t file_cut_at_hole(int fd, uint64_t offset, uint64_t size);

/* Its size without the holes. 0 if `fd` is -1. */
uint64_t file_stored_bytes(int fd);

/* The size of the hole that starts at the offset; 0 if there is none. */
uint64_t file_hole_at(int fd, uint64_t offset);
