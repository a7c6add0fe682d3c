/* The records of a perf.data file: unpacked, and in the order of their times. */
#pragma once

#include "perf/header.h"
#include "profile/input.h"

#define RECORDS_TO_THE_END UINT64_MAX

/* Gets only the kernel's records. */
typedef int record_reader(void *context, struct perf_event_header record, struct cursor body,
			  struct error *err);

/* Reads `size` bytes of the input, after `skipped` ones. perf's own records go to the header. */
int perf_records_read(struct input *input, uint64_t skipped, uint64_t size,
		      struct perf_header *header, record_reader *read_record, void *context,
		      struct error *err);
