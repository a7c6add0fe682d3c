/* A timeline's answer. docs/serve.md has the form. */
#pragma once

#include "report/json_values.h"
#include "serve/bars.h"

void bars_put_json(json_t *object, struct bars *bars);

json_t *span_json(struct span span);
/* Sorts the spans, and joins those that touch. */
json_t *spans_json(span_list *spans);
