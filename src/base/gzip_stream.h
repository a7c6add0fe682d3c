#pragma once

#include <stdio.h>

/* What is written to the result goes to `out` gzipped. fclose() ends it, and leaves `out` open. */
FILE *gzip_stream_open(FILE *out);
