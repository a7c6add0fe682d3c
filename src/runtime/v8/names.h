/* What a function and its script are called. The results are the caller's to free. */
#pragma once

#include <stdint.h>

#include "layouts/v8.h"

char *v8_file_name(const struct v8_function_record *record);

/* A function without a name goes by its file and its first line, which may be 0. */
char *v8_function_name(const struct v8_function_record *record, const char *file, uint32_t line);
