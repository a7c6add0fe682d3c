/* Naming for interpreters whose walker copies each function's name, file and table of lines. */
#pragma once

#include "runtime/ops.h"

extern const struct naming_ops copied_code_naming;

/* The name or the file of some code, as UTF-8, for the caller to free. */
char *copied_code_text(const struct code_record *code, enum code_part part);
uint32_t copied_code_line(const struct code_record *code, uint32_t place);
