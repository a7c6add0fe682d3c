#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Takes all privileges from this process, and all system calls but those for computing on the
 * descriptors that it has or is sent. It may grow by `memory_bytes`.
 */
bool confine(uint64_t memory_bytes);
