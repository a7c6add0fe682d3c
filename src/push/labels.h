/* The labels of --label, as Pyroscope allows them. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct push_label {
	char *name, *value;
};

typedef VECTOR(struct push_label) push_labels;

/* Adds "NAME=VALUE". Errors are usage errors. */
int labels_add(push_labels *labels, const char *text, struct error *err);
/* Adds service_name and hostname, unless they were given. `service` may be "". */
void labels_add_defaults(push_labels *labels, const char *service);
void labels_clear(push_labels *labels);
