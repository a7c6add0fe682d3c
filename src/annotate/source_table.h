/* A function's own source in order. Inlined code counts for the line that called it. */
#pragma once

#include "annotate/page.h"

/* Prints nothing, and returns false, if the source cannot be read. */
bool source_table_print(const struct page *page);
