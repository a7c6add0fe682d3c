#pragma once

#include <stddef.h>

/* With padding and in one line, for the caller to free. */
char *base64(const char *bytes, size_t size);
