#pragma once

/* A name as a code span that is safe in a table's cell, for the caller to free. */
char *markdown_code(const char *name);
