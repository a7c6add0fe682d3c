#include "perf/timed_samples.h"

#include <errno.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "profile/readers.h"

#define QUANTUM_NS NS_PER_MS
#define MOST_SLICE_BYTES (256 << 20)
#define SAMPLES_BETWEEN_CHECKS (1 << 20)

void timed_samples_deinit(struct timed_samples *samples)
{
	profile_builder_free(samples->builder);
	vector_for_each(event, &samples->events) {
		free((char *)event->info.name);
		event_desc_deinit(&event->info.desc);
	}
	vector_deinit(&samples->events);
}

uint32_t timed_samples_event(struct timed_samples *samples, const char *name)
{
	struct profile_event_info info = { .name = xstrdup(name),
					   .desc = event_desc_from_names(name, name, false) };

	info.requested = info.name;
	info.unit = event_unit_name(info.desc.unit);
	info.precise_ip = info.desc.precision;
	vector_push(&samples->events, (struct timed_event){ .info = info });
	return profile_builder_event(samples->builder, &info);
}

static void add_time(struct timed_samples *samples, uint32_t event, uint32_t sample,
		     uint64_t weight, uint64_t time_ns)
{
	struct profile_event_info *info = &samples->events.items[event].info;

	if (!samples->count++) {
		samples->first_ns = time_ns;
		profile_builder_set_slicing(samples->builder,
					    (struct slicing){ .quantum_ns = QUANTUM_NS });
	}

	uint64_t slice = (MAX(time_ns, samples->first_ns) - samples->first_ns) / QUANTUM_NS;

	samples->lacks_times |= !time_ns || slice >= MAX_SLICES;
	if (samples->lacks_times)
		return;
	info->first_time_ns = MIN(info->first_time_ns ?: time_ns, time_ns);
	info->last_time_ns = MAX(info->last_time_ns, time_ns);
	samples->last_ns = MAX(samples->last_ns, time_ns);
	profile_builder_add_slice(samples->builder, event,
				  (struct profile_slice){ sample, slice, 1, 1, weight });
	if (samples->count % SAMPLES_BETWEEN_CHECKS == 0)
		profile_builder_coarsen(samples->builder, MOST_SLICE_BYTES);
}

int timed_samples_add(struct timed_samples *samples, uint32_t event, struct profile_sample sample,
		      uint64_t time_ns, struct error *err)
{
	struct timed_event *sum = &samples->events.items[event];

	if (!add_within_limit(&sum->weight, sample.weight) ||
	    !add_within_limit(&sum->info.taken, 1))
		return error_set(err, EOVERFLOW,
				 "its periods add up to more than the limit of 2^63");
	sample.count = 1;
	add_time(samples, event, profile_builder_add_sample(samples->builder, event, &sample),
		 sample.weight, time_ns);
	return 0;
}

void timed_samples_lose(struct timed_samples *samples, uint32_t event, uint64_t count)
{
	uint64_t *taken = &samples->events.items[event].info.taken;

	count = MIN(count, INT64_MAX - *taken);
	*taken += count;
	if (count)
		profile_builder_add_loss(samples->builder, event, "lost-by-perf", count);
}

struct profile *timed_samples_finish(struct timed_samples *samples, uint64_t start_time_ns)
{
	for (uint32_t i = 0; i < samples->events.size; i++) {
		struct profile_event_info *info = &samples->events.items[i].info;

		info->has_times = !samples->lacks_times && info->last_time_ns;
		profile_builder_update_event(samples->builder, i, info);
	}
	if (samples->lacks_times)
		profile_builder_set_slicing(samples->builder, (struct slicing){ 0 });
	else if (samples->count)
		profile_builder_set_time(samples->builder, start_time_ns,
					 samples->last_ns - samples->first_ns + 1);
	return profile_builder_finish(take(samples->builder));
}
