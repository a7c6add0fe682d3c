#pragma once

#include <stdbool.h>

/* Whether a program has an allocator linked in, which it calls instead of any preloaded one. */
bool has_own_allocator(int fd, const char *path);
