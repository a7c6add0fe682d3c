/* JSON values as the page's data holds them. */
#pragma once

#include <stdio.h>

#include "base/vector.h"
#include "report/json_values.h"

typedef VECTOR(uint64_t) number_list;

/* Takes over `value`. */
void page_print_json(json_t *value, FILE *out);

/* These two are packed as page/packed.js describes: a browser takes seconds over 20 MB of text. */
void page_print_packed_json(json_t *value, FILE *out);
void page_print_numbers(const number_list *numbers, FILE *out);
