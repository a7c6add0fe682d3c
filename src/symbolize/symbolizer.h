/*
 * The thread that names. It takes the collector's files and segments in the order in which they
 * come, so a file is never freed while an earlier segment needs it.
 */
#pragma once

#include "collect/segment.h"
#include "kernel/kernel_code.h"

struct symbolizer_options {
	const event_list *events;
	struct kernel_code *kernel;
	bool source_lines;
};

/* NULL if there can be no more threads. */
struct symbolizer *symbolizer_start(const struct symbolizer_options *options);
/* Finishes what it was given. */
void symbolizer_free(struct symbolizer *symbolizer);

struct file_listener symbolizer_listener(struct symbolizer *symbolizer);

/* Takes the segment, and returns at once. Wait for its profile before adding another. */
void symbolizer_add_segment(struct symbolizer *symbolizer, struct segment *segment);
struct profile *symbolizer_wait(struct symbolizer *symbolizer);
