/* CSV as RFC 4180 has it, but with plain newlines. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* One line of an object's keys, or of its values. */
void csv_print_keys(json_t *object, FILE *out);
void csv_print_values(json_t *object, FILE *out);
