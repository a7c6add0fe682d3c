/* perf's samples, one at a time, into a profile that keeps their times. */
#pragma once

#include "base/error.h"
#include "profile/builder.h"

struct timed_event {
	struct profile_event_info info;
	uint64_t weight;
};

/* A zeroed one is ready once it has a builder. */
struct timed_samples {
	struct profile_builder *builder;
	VECTOR(struct timed_event) events;
	uint64_t count, first_ns, last_ns;
	bool lacks_times;
};

void timed_samples_deinit(struct timed_samples *samples);

/* Returns the builder's index for it. */
uint32_t timed_samples_event(struct timed_samples *samples, const char *name);
/* `time_ns` is 0 if unknown. A sample from before the first is put beside that. */
int timed_samples_add(struct timed_samples *samples, uint32_t event, struct profile_sample sample,
		      uint64_t time_ns, struct error *err);
void timed_samples_lose(struct timed_samples *samples, uint32_t event, uint64_t count);

/* `start_time_ns` is the first sample's, by the wall clock; or 0. */
struct profile *timed_samples_finish(struct timed_samples *samples, uint64_t start_time_ns);
