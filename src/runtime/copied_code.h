/* Naming for interpreters whose walker copies each function's name, file and table of lines. */
#pragma once

#include "runtime/ops.h"

extern const struct naming_ops copied_code_naming;

const uint8_t *copied_code_part(const struct code_record *code, enum code_part part);
/* Valid UTF-8, for the caller to free. `width` is that of a character, or CODE_IN_UTF8. */
char *text_of_characters(const void *characters, size_t byte_count, size_t width, bool is_cut);
/* A part as valid UTF-8, for the caller to free. */
char *copied_code_text(const struct code_record *code, enum code_part part);
