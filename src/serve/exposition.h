/* Prometheus's text format. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/intern.h"

#define METRIC_PREFIX "bpfprof_"
#define MAX_LABEL_BYTES 256

/* Takes names and values in turn, up to a NULL; gives `a="1",b="2"`. Long values are cut. */
char *labels_text(const char *name, ...) __attribute__((sentinel));

/* A name that ends in _total is a counter's, and any other a gauge's. */
void metric_describe(FILE *out, const char *name, const char *help);
/* `labels` may be "". */
void metric_print(FILE *out, const char *name, const char *labels, double value);

/* Sums by their labels. Zeroed, it is empty. */
struct series {
	struct intern labels;
	VECTOR(double) values;
};

void series_add(struct series *series, const char *labels, double more);
void series_print(const struct series *series, FILE *out, const char *name, const char *help);
void series_deinit(struct series *series);
#define auto_series __attribute__((cleanup(series_deinit)))
