#pragma once

#include <stdio.h>

/* `bpfprof __manual`: the sections of the man page that come from the tables, in roff. */
void manual_print(FILE *out);
