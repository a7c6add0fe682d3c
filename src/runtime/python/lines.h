/* CPython's three formats for a code object's lines. */
#pragma once

#include <stdint.h>

#include "runtime_records.h"

/* The record's flags are the minor version. `instruction` counts units of two bytes. */
uint32_t python_line_of(const struct code_record *code, uint32_t instruction);
