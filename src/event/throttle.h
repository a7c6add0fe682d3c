/* Counts the times that the kernel stops a counter, which it tells only through a ring. */
#pragma once

#include <stdint.h>

struct throttle_ring;

/* NULL if the counter can have none: it is inherited and not tied to a CPU, or memory is short. */
struct throttle_ring *throttle_ring_map(int fd);
void throttle_ring_unmap(struct throttle_ring *ring);
/* The times since the last call. It makes no system call. */
uint64_t throttle_ring_drain(struct throttle_ring *ring);
