#include "profile/difference.h"

#include "base/alloc.h"
#include "profile/copy.h"
#include "profile/labels.h"
#include "profile/save.h"

#define BASE_LABEL "pprof::base"

static uint32_t copy_labels(struct profile_builder *builder, const struct profile *profile,
			    uint32_t set, bool is_base)
{
	uint32_t count = profile->label_sets[set].count;
	auto_mem struct profile_label *labels = xcalloc(count + 1, sizeof(*labels));

	for (uint32_t i = 0; i < count; i++)
		labels[i] = *label_at(profile, set, i);
	labels[count] = (struct profile_label){ .key = BASE_LABEL, .text = "true" };
	return profile_builder_labels(builder, labels, count + is_base);
}

static void add_side(struct profile_builder *builder, const struct profile *profile,
		     const struct profile_event *event, bool is_base)
{
	auto_mem uint32_t *nodes = xcalloc(profile->node_count, sizeof(*nodes));
	auto_mem uint32_t *sets = xcalloc(profile->label_set_count, sizeof(*sets));

	for (size_t i = 0; i < event->sample_count; i++)
		nodes[event->samples[i].stack] = true;
	profile_copy_nodes(builder, profile, nodes);
	for (uint32_t set = 0; set < profile->label_set_count; set++)
		sets[set] = copy_labels(builder, profile, set, is_base);
	profile_copy_samples(builder, 0, profile, event, sets, nodes, 0);
	profile_copy_reasons(builder, 0, event);
}

void profile_write_difference(const struct profile *before, const struct profile_event *old,
			      const struct profile *after, const struct profile_event *new,
			      FILE *out)
{
	struct profile_builder *builder = profile_builder_new();

	profile_builder_event(builder, &new->info);
	profile_builder_set_time(builder, after->start_time_ns, after->duration_ns);
	add_side(builder, before, old, true);
	add_side(builder, after, new, false);

	auto_free(profile) struct profile *both = profile_builder_finish(builder);
	struct profile_event event = both->events[0];
	auto_mem struct profile_sample *samples = xcalloc(event.sample_count, sizeof(*samples));

	/* The model has no signs, but the file's numbers have. */
	for (size_t i = 0; i < event.sample_count; i++) {
		samples[i] = event.samples[i];
		if (*label_text(both, samples[i].labels, BASE_LABEL)) {
			samples[i].count = -samples[i].count;
			samples[i].weight = -samples[i].weight;
		}
	}
	event.samples = samples;
	profile_write_signed_pprof(both, &event, out);
}
