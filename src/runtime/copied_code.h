/* Naming for interpreters whose walker copies each function's name, file and table of lines. */
#pragma once

#include "runtime/ops.h"

extern const struct naming_ops copied_code_naming;

const uint8_t *copied_code_part(const struct code_record *code, enum code_part part);
/* A part as valid UTF-8, for the caller to free. */
char *copied_code_text(const struct code_record *code, enum code_part part);
