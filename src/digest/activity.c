#include "digest/activity.h"

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistr.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/intern.h"
#include "digest/reduced.h"
#include "profile/labels.h"
#include "report/amounts.h"
#include "store/digests.h"

typedef VECTOR(uint32_t) id_list;

struct activity_builder {
	struct intern labels, events; /* their texts, each with its NUL */
	struct intern sets;
	VECTOR(Digest__Bar *) bars;
};

struct activity_builder *activity_builder_new(void)
{
	return xcalloc(1, sizeof(struct activity_builder));
}

void activity_builder_free(struct activity_builder *builder)
{
	if (!builder)
		return;
	intern_deinit(&builder->labels);
	intern_deinit(&builder->events);
	intern_deinit(&builder->sets);
	vector_for_each(bar, &builder->bars) {
		free((*bar)->sets);
		free((*bar)->weights);
		free(*bar);
	}
	vector_deinit(&builder->bars);
	free(builder);
}

static uint32_t add_texts(struct intern *table, const char *first, const char *second,
			  const char *third)
{
	size_t size = strlen(first) + strlen(second) + strlen(third) + 3;
	auto_mem char *key = xmalloc(size);

	stpcpy(stpcpy(stpcpy(key, first) + 1, second) + 1, third);
	return intern_add(table, key, size);
}

static char *next_text(const char *text)
{
	return (char *)text + strlen(text) + 1;
}

static uint32_t add_set(struct activity_builder *builder, const id_list *labels)
{
	return intern_add(&builder->sets, labels->size ? (void *)labels->items : "",
			  labels->size * sizeof(*labels->items));
}

/* With room for `count` sets, and none in it. */
static Digest__Bar *add_bar(struct activity_builder *builder, Digest__Bar like, size_t count)
{
	Digest__Bar *bar = xmalloc(sizeof(*bar));

	*bar = like;
	bar->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&digest__bar__descriptor);
	bar->n_sets = bar->n_weights = 0;
	bar->sets = xcalloc(count, sizeof(*bar->sets));
	bar->weights = xcalloc(count, sizeof(*bar->weights));
	vector_push(&builder->bars, bar);
	return bar;
}

static void add_weight(Digest__Bar *bar, uint32_t set, uint64_t weight)
{
	bar->sets[bar->n_sets++] = set;
	bar->weights[bar->n_weights++] = weight;
}

/* Returns the builder's id for each of the profile's. */
static uint32_t *add_sets(struct activity_builder *builder, const struct profile *profile)
{
	auto_mem struct profile_label *labels = reduced_labels(profile, ACTIVITY_VALUES);
	uint32_t *sets = xcalloc(profile->label_set_count, sizeof(*sets));
	auto_vector id_list ids = { 0 };
	char digits[LABEL_DIGITS];

	for (uint32_t set = 0; set < profile->label_set_count; set++) {
		ids.size = 0;
		for (uint32_t i = 0; i < profile->label_sets[set].count; i++) {
			const struct profile_label *label =
				&labels[profile->label_sets[set].labels[i]];
			const char *value = label_shown(label, digits);

			if (*value)
				vector_push(&ids,
					    add_texts(&builder->labels, label->key, value, ""));
		}
		sets[set] = add_set(builder, &ids);
	}
	return sets;
}

static void add_event(struct activity_builder *builder, const struct profile *profile,
		      const struct profile_event *event, const uint32_t *sets, struct span span)
{
	struct rate_unit unit = rate_unit_of(profile, event, VALUE_PERIOD);
	auto_mem uint64_t *weights = xcalloc(builder->sets.count, sizeof(*weights));
	Digest__Bar like = {
		.start_ms = span.start_ns / NS_PER_MS,
		.end_ms = span.end_ns / NS_PER_MS,
		.event = add_texts(&builder->events, event->info.name, event->info.unit, unit.name),
		.samples = event->reported,
		.scale = rate_scale(&unit, span.end_ns - span.start_ns),
	};
	size_t count = 0;

	for (size_t i = 0; i < event->loss_count; i++)
		like.lost += event->losses[i].count;
	for (size_t i = 0; i < event->sample_count; i++)
		weights[sets[event->samples[i].labels]] += event->samples[i].weight;
	for (uint32_t set = 0; set < builder->sets.count; set++)
		count += weights[set] > 0;

	Digest__Bar *bar = add_bar(builder, like, count);

	for (uint32_t set = 0; set < builder->sets.count; set++) {
		if (weights[set])
			add_weight(bar, set, weights[set]);
	}
}

void activity_add_profile(struct activity_builder *builder, const struct profile *profile,
			  struct span span)
{
	auto_mem uint32_t *sets = add_sets(builder, profile);
	auto_intern struct intern names = { 0 };

	/* An event that is recorded twice would count twice. */
	for (uint32_t i = 0; i < profile->event_count; i++) {
		uint32_t known = names.count;

		if (intern_add_string(&names, profile->events[i].info.name) == known)
			add_event(builder, profile, &profile->events[i], sets, span);
	}
}

void activity_add(struct activity_builder *builder, const Digest__Activity *activity)
{
	auto_mem uint32_t *sets = xcalloc(activity->n_sets, sizeof(*sets));
	auto_vector id_list ids = { 0 };

	for (size_t set = 0; set < activity->n_sets; set++) {
		ids.size = 0;
		for (size_t i = 0; i < activity->sets[set]->n_labels; i++) {
			const Digest__Label *label =
				activity->labels[activity->sets[set]->labels[i]];

			vector_push(&ids,
				    add_texts(&builder->labels, label->key, label->value, ""));
		}
		sets[set] = add_set(builder, &ids);
	}
	for (size_t b = 0; b < activity->n_bars; b++) {
		const Digest__Bar *given = activity->bars[b];
		const Digest__Event *event = activity->events[given->event];
		Digest__Bar *bar = add_bar(builder, *given, given->n_sets);

		bar->event =
			add_texts(&builder->events, event->name, event->unit, event->rate_unit);
		for (size_t i = 0; i < given->n_sets; i++)
			add_weight(bar, sets[given->sets[i]], given->weights[i]);
	}
}

/* protobuf-c takes an array of pointers. Here their messages follow them in the same block. */
static void *new_messages(const ProtobufCMessageDescriptor *kind, size_t count)
{
	void **pointers = xcalloc(count, sizeof(*pointers) + kind->sizeof_message);

	for (size_t i = 0; i < count; i++) {
		pointers[i] = (char *)(pointers + count) + i * kind->sizeof_message;
		protobuf_c_message_init(kind, pointers[i]);
	}
	return pointers;
}

static uint32_t checksum_of(const uint8_t *bytes, size_t size)
{
	return htole32(crc32_z(0, bytes, size));
}

void activity_pack(const struct activity_builder *builder, byte_list *ret)
{
	Digest__Activity all = DIGEST__ACTIVITY__INIT;
	auto_mem void *labels = new_messages(&digest__label__descriptor, builder->labels.count);
	auto_mem void *sets = new_messages(&digest__label_set__descriptor, builder->sets.count);
	auto_mem void *events = new_messages(&digest__event__descriptor, builder->events.count);
	size_t size;

	for (all.labels = labels; all.n_labels < builder->labels.count; all.n_labels++) {
		Digest__Label *label = all.labels[all.n_labels];

		label->key = (char *)intern_key(&builder->labels, all.n_labels, NULL);
		label->value = next_text(label->key);
	}
	for (all.sets = sets; all.n_sets < builder->sets.count; all.n_sets++) {
		Digest__LabelSet *set = all.sets[all.n_sets];

		set->labels = (uint32_t *)intern_key(&builder->sets, all.n_sets, &size);
		set->n_labels = size / sizeof(*set->labels);
	}
	for (all.events = events; all.n_events < builder->events.count; all.n_events++) {
		Digest__Event *event = all.events[all.n_events];

		event->name = (char *)intern_key(&builder->events, all.n_events, NULL);
		event->unit = next_text(event->name);
		event->rate_unit = next_text(event->unit);
	}
	all.bars = builder->bars.items;
	all.n_bars = builder->bars.size;
	size = digest__activity__get_packed_size(&all);
	vector_resize(ret, size + sizeof(uint32_t));
	digest__activity__pack(&all, ret->items);
	memcpy(ret->items + size, &(uint32_t){ checksum_of(ret->items, size) }, sizeof(uint32_t));
}

static bool is_text(const char *text)
{
	return !u8_check((const uint8_t *)text, strlen(text));
}

static bool are_below(const uint32_t *ids, size_t count, size_t limit)
{
	while (count && ids[count - 1] < limit)
		count--;
	return !count;
}

static bool is_valid_bar(const Digest__Activity *activity, const Digest__Bar *bar)
{
	return bar->start_ms < bar->end_ms && bar->end_ms <= INT64_MAX / NS_PER_MS &&
	       bar->event < activity->n_events && isfinite(bar->scale) &&
	       bar->n_sets == bar->n_weights && are_below(bar->sets, bar->n_sets, activity->n_sets);
}

static bool is_valid(const Digest__Activity *activity)
{
	bool valid = true;

	for (size_t i = 0; i < activity->n_labels; i++)
		valid &= is_text(activity->labels[i]->key) && is_text(activity->labels[i]->value);
	for (size_t i = 0; i < activity->n_sets; i++)
		valid &= are_below(activity->sets[i]->labels, activity->sets[i]->n_labels,
				   activity->n_labels);
	for (size_t i = 0; i < activity->n_events; i++)
		valid &= is_text(activity->events[i]->name) && is_text(activity->events[i]->unit) &&
			 is_text(activity->events[i]->rate_unit);
	for (size_t i = 0; i < activity->n_bars; i++)
		valid &= is_valid_bar(activity, activity->bars[i]);
	return valid;
}

Digest__Activity *activity_unpack(const byte_list *bytes)
{
	if (bytes->size < sizeof(uint32_t))
		return NULL;

	size_t size = bytes->size - sizeof(uint32_t);
	uint32_t checksum = checksum_of(bytes->items, size);

	if (memcmp(bytes->items + size, &checksum, sizeof(checksum)) != 0)
		return NULL;

	auto_activity Digest__Activity *activity =
		digest__activity__unpack(NULL, size, bytes->items);

	return activity && is_valid(activity) ? take(activity) : NULL;
}

void activity_free(Digest__Activity *activity)
{
	digest__activity__free_unpacked(activity, NULL);
}

int activity_read(const struct store *store, const struct piece *digest, Digest__Activity **ret,
		  struct error *err)
{
	auto_vector byte_list bytes = { 0 };

	if (digests_read_activity(store, digest, &bytes, err) < 0 && err->code != EBADMSG)
		return -1;
	*ret = activity_unpack(&bytes);
	if (*ret)
		return 0;
	digests_remove(store, digest);
	return error_set(err, ENOENT, "a digest of %s is gone: try again", store->path);
}
