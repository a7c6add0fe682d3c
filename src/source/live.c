#include "source/live.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "profile/copy.h"
#include "profile/labels.h"
#include "profile/stacks.h"

struct site {
	uint64_t count, weight; /* of its blocks */
	uint32_t pid;
	bool is_found;
};

struct settling {
	struct intern ids;
	VECTOR(struct site) sites;
	struct profile_builder *result, *kept;
	uint32_t event; /* of the result */
	uint32_t last_slice;
	bool has_slices;
	uint64_t reported, weight, truncated, folded;
};

void live_heap_deinit(struct live_heap *heap)
{
	vector_deinit(&heap->blocks);
	profile_free(take(heap->sites));
}

static struct site *site_of(struct settling *settling, uint64_t id)
{
	uint32_t index = intern_add(&settling->ids, &id, sizeof(id));

	if (index == settling->sites.size)
		vector_resize(&settling->sites, index + 1);
	return &settling->sites.items[index];
}

/* NULL if its label was folded away. */
static struct site *site_of_sample(struct settling *settling, const struct profile *profile,
				   const struct profile_sample *sample)
{
	for (uint32_t i = 0; i < profile->label_sets[sample->labels].count; i++) {
		const struct profile_label *label = label_at(profile, sample->labels, i);

		if (!label->text && !strcmp(label->key, LABEL_SITE))
			return site_of(settling, label->number);
	}
	return NULL;
}

/* One site's samples agree only in their thread. */
static uint32_t copy_labels(struct profile_builder *builder, const struct profile *profile,
			    uint32_t set, bool with_site)
{
	struct profile_label kept[MAX_LABELS];
	size_t count = 0;

	for (uint32_t i = 0; i < profile->label_sets[set].count && count < MAX_LABELS; i++) {
		const struct profile_label *label = label_at(profile, set, i);

		if ((is_task_label(label->key) && strcmp(label->key, LABEL_CPU)) ||
		    !strcmp(label->key, LABEL_CMDLINE) ||
		    (with_site && !strcmp(label->key, LABEL_SITE)))
			kept[count++] = *label;
	}
	return profile_builder_labels(builder, kept, count);
}

static void add_held(struct settling *settling, const struct site *site, uint32_t labels,
		     uint32_t stack)
{
	uint32_t sample = profile_builder_add_sample(
		settling->result, settling->event,
		&(struct profile_sample){ labels, stack, site->count, site->weight });

	if (settling->has_slices)
		profile_builder_add_slice(settling->result, settling->event,
					  (struct profile_slice){ sample, settling->last_slice, 1,
								  site->count, site->weight });
	settling->reported += site->count;
	settling->weight += site->weight;
}

static bool is_truncated(const struct profile *profile, uint32_t node)
{
	while (profile->nodes[node].parent != NO_NODE)
		node = profile->nodes[node].parent;
	return frame_is_marker(profile, profile->nodes[node].value, TRUNCATED_NAME);
}

/* A new site is kept even without blocks, as it may have got its first since they were read. */
static void take_sites(struct settling *settling, const struct profile *profile,
		       const struct profile_event *event, bool is_new)
{
	auto_mem uint32_t *held = xcalloc(profile->node_count, sizeof(*held));
	auto_mem uint32_t *kept = xcalloc(profile->node_count, sizeof(*kept));
	auto_vector VECTOR(const struct profile_sample *) firsts = { 0 };

	for (size_t i = 0; i < event->sample_count; i++) {
		const struct profile_sample *sample = &event->samples[i];
		struct site *site = site_of_sample(settling, profile, sample);

		if (!site || take_leaving(site->is_found, true) || !(site->count || is_new))
			continue;
		vector_push(&firsts, sample);
		held[sample->stack] |= site->count > 0;
		kept[sample->stack] = true;
	}
	profile_copy_nodes(settling->result, profile, held);
	profile_copy_nodes(settling->kept, profile, kept);
	vector_for_each(first, &firsts) {
		const struct profile_sample *sample = *first;
		const struct site *site = site_of_sample(settling, profile, sample);

		profile_builder_add_sample(
			settling->kept, 0,
			&(struct profile_sample){
				copy_labels(settling->kept, profile, sample->labels, true),
				kept[sample->stack], 1, 1 });
		if (!site->count)
			continue;
		add_held(settling, site,
			 copy_labels(settling->result, profile, sample->labels, false),
			 held[sample->stack]);
		settling->truncated += is_truncated(profile, sample->stack) ? site->count : 0;
	}
}

static void fold_unknown_sites(struct settling *settling)
{
	struct profile_builder *builder = settling->result;

	vector_for_each(site, &settling->sites) {
		if (site->is_found)
			continue;

		struct profile_task task = { site->pid, TASK_UNKNOWN, .cpu = TASK_UNKNOWN };

		add_held(settling, site, profile_builder_task(builder, &task),
			 profile_builder_node(builder, NO_NODE,
					      profile_builder_marker(builder, FOLDED_NAME)));
		settling->folded += site->count;
	}
}

static bool is_not_site(const char *key, const void *context __attribute__((unused)))
{
	return strcmp(key, LABEL_SITE);
}

static void copy_other_events(struct settling *settling, const struct profile *profile)
{
	struct profile_builder *builder = settling->result;
	auto_mem uint32_t *nodes = xcalloc(profile->node_count, sizeof(*nodes));
	auto_mem uint32_t *sets = profile_copy_label_sets(builder, profile, is_not_site, NULL);

	profile_builder_set_time(builder, profile->start_time_ns, profile->duration_ns);
	profile_builder_set_cpu_time(builder, profile->cpu_time);
	profile_builder_set_slicing(builder, profile->slicing);
	for (uint32_t i = 0; i < profile->event_count; i++) {
		for (size_t j = 0; i != settling->event && j < profile->events[i].sample_count; j++)
			nodes[profile->events[i].samples[j].stack] = true;
	}
	profile_copy_nodes(builder, profile, nodes);
	for (uint32_t i = 0; i < profile->event_count; i++) {
		profile_builder_event(builder, &profile->events[i].info);
		if (i == settling->event)
			continue;
		profile_copy_samples(builder, i, profile, &profile->events[i], sets, nodes, 0);
		profile_copy_reasons(builder, i, &profile->events[i]);
	}
}

/* Its losses are blocks that could not be followed during this profile. */
static void close_books(struct settling *settling, const struct profile_event *event)
{
	struct profile_builder *builder = settling->result;
	struct profile_event_info info = event->info;

	info.taken = settling->reported;
	info.count = settling->weight;
	info.truncated = settling->truncated;
	info.folded = settling->folded;
	info.has_times = false;
	for (size_t i = 0; i < event->loss_count; i++) {
		profile_builder_add_loss(builder, settling->event, event->losses[i].reason,
					 event->losses[i].count);
		info.taken += event->losses[i].count;
	}
	profile_builder_update_event(builder, settling->event, &info);
	if (settling->reported > settling->truncated)
		profile_builder_add_walk_end(builder, settling->event, "root",
					     settling->reported - settling->truncated);
	if (settling->truncated)
		profile_builder_add_walk_end(builder, settling->event, "truncated",
					     settling->truncated);
}

struct profile *live_heap_settle(struct live_heap *heap, struct profile *profile, uint32_t event)
{
	uint64_t quantum_ns = profile->slicing.quantum_ns;
	struct settling settling = {
		.ids = INTERN_FIXED(uint64_t),
		.result = profile_builder_new(),
		.kept = profile_builder_new(),
		.event = event,
		.has_slices = quantum_ns,
		.last_slice = quantum_ns ? MIN((MAX(profile->duration_ns, 1) - 1) / quantum_ns,
					       MAX_SLICES - 1)
					 : 0,
	};

	vector_for_each(held, &heap->blocks) {
		struct site *site = site_of(&settling, held->block.site);

		*site = (struct site){ site->count + 1, site->weight + held->block.weight,
				       .pid = held->key.pid };
	}
	copy_other_events(&settling, profile);
	profile_builder_event(settling.kept, &profile->events[event].info);
	take_sites(&settling, profile, &profile->events[event], true);
	if (heap->sites)
		take_sites(&settling, heap->sites, heap->sites->events, false);
	fold_unknown_sites(&settling);
	close_books(&settling, &profile->events[event]);

	live_heap_deinit(heap);
	profile_free(profile);
	intern_deinit(&settling.ids);
	vector_deinit(&settling.sites);
	heap->sites = profile_builder_finish(settling.kept);
	return profile_builder_finish(settling.result);
}
