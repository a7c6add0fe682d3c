/* JSON values as the page's data holds them. */
#pragma once

#include <stdio.h>

#include "base/vector.h"
#include "report/json_values.h"

typedef VECTOR(uint64_t) number_list;

/* Takes over `value`. */
void page_print_json(json_t *value, FILE *out);

/* Packed, as page/numbers.js describes: a browser takes seconds to parse millions as text. */
void page_print_numbers(const number_list *numbers, FILE *out);
