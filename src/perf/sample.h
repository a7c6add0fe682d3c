/* The fields of perf's samples, whose layout each event's attributes decide. */
#pragma once

#include "perf/header.h"

struct perf_sample {
	int event;
	int32_t pid, tid, cpu; /* or -1 */
	uint64_t ip, time, period;
	/* Under PERF_SAMPLE_READ: so many readings of `reading_words` each, a value first. */
	struct cursor readings;
	size_t reading_words, id_word;
	struct cursor chain;	 /* addresses and markers, leaf first */
	struct cursor registers; /* the user's, as sample_regs_user selects them */
	bool is_64_bit;
	struct cursor stack;
};

/* False if it is not whole, or belongs to no event. */
bool perf_sample_parse(const struct perf_header *header, struct cursor body,
		       struct perf_sample *sample);

/* Of any of the kernel's records; 0 if it has none. */
uint64_t perf_record_time(const struct perf_header *header, uint32_t type, struct cursor body);
/* Of one that is no sample; -1 if it is unknown. */
int perf_record_event(const struct perf_header *header, struct cursor body);
