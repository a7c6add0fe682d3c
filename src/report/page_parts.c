#include "report/page_parts.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/time_view.h"
#include "report/page_values.h"
#include "report/timeline.h"

/* As many as a browser sums anew in a moment. */
#define MOST_SLICES 500000
#define RECORD_WORDS 5
#define NO_PART UINT32_MAX

struct page_part {
	uint32_t node, set, is_waiting;
};

struct page_parts {
	const struct profile *profile;
	struct intern sets; /* of the profile's labels, but for the CPU */
	struct intern parts;
	VECTOR(struct flame_amount) amounts; /* of `parts` */
	slice_list slices;		     /* of `parts` */
	struct slicing slicing;
};

bool page_has_parts(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->label_count; i++) {
		if (!is_task_label(profile->labels[i].key))
			return true;
	}
	return profile->slicing.quantum_ns;
}

static uint32_t add_set(struct page_parts *parts, uint32_t set)
{
	const struct profile *profile = parts->profile;
	uint32_t labels[MAX_LABELS], count = 0;

	for (uint32_t i = 0; i < profile->label_sets[set].count && count < MAX_LABELS; i++) {
		if (strcmp(label_at(profile, set, i)->key, LABEL_CPU) != 0)
			labels[count++] = profile->label_sets[set].labels[i];
	}
	return intern_add(&parts->sets, labels, count * sizeof(*labels));
}

static void gather(struct page_parts *parts, const struct flame_tree *tree,
		   const struct profile_event *event, const struct report_options *options)
{
	auto_mem uint32_t *part_ids = xcalloc(event->sample_count, sizeof(*part_ids));

	for (size_t i = 0; i < event->sample_count; i++) {
		const struct profile_sample *sample = &event->samples[i];

		part_ids[i] = NO_PART;
		if (!tree->sample_nodes[i])
			continue;

		struct page_part part = { tree->sample_nodes[i], add_set(parts, sample->labels),
					  stack_is_waiting(parts->profile, sample->stack) };

		part_ids[i] = intern_add(&parts->parts, &part, sizeof(part));
		vector_resize(&parts->amounts, parts->parts.count);
		parts->amounts.items[part_ids[i]].second += sample->count;
		parts->amounts.items[part_ids[i]].weight +=
			event->info.counts_unknown
				? sample->weight
				: report_weight(options, sample->count, sample->weight);
	}
	for (size_t i = 0; i < event->slice_count; i++) {
		struct profile_slice slice = event->slices[i];

		slice.sample = part_ids[slice.sample];
		slice.weight = report_weight(options, slice.count, slice.weight);
		if (slice.sample != NO_PART)
			vector_push(&parts->slices, slice);
	}
	slices_coarsen(&parts->slices, &parts->slicing, MAX(MOST_SLICES, 2UL * parts->parts.count));
}

static void print_labels(const struct page_parts *parts, FILE *out)
{
	auto_intern struct intern used = INTERN_FIXED(uint32_t);

	fputs("\"sets\":[", out);
	for (uint32_t set = 0; set < parts->sets.count; set++) {
		size_t size;
		const uint32_t *labels = intern_key(&parts->sets, set, &size);

		fputs(set ? ",[" : "[", out);
		for (size_t i = 0; i < size / sizeof(*labels); i++)
			fprintf(out, "%s%u", i ? "," : "",
				intern_add(&used, &labels[i], sizeof(*labels)));
		fputc(']', out);
	}
	fputs("],\n\"labels\":[", out);
	for (uint32_t id = 0; id < used.count; id++) {
		const struct profile_label *label =
			&parts->profile->labels[*(const uint32_t *)intern_key(&used, id, NULL)];
		char digits[LABEL_DIGITS];
		auto_mem char *key = text_printable(label->key),
			      *value = text_printable(label_shown(label, digits));

		fputs(id ? "," : "", out);
		page_print_json(json_pack("[ss]", key, value), out);
	}
	fputs("],\n", out);
}

static void add_record(number_list *numbers, const uint64_t record[RECORD_WORDS])
{
	for (size_t i = 0; i < RECORD_WORDS; i++)
		vector_push(numbers, record[i]);
}

static void print_sums(const struct page_parts *parts, FILE *out)
{
	auto_vector number_list numbers = { 0 };

	for (uint32_t id = 0; id < parts->parts.count; id++) {
		const struct page_part *part = intern_key(&parts->parts, id, NULL);
		const struct flame_amount *amount = &parts->amounts.items[id];

		add_record(&numbers, (uint64_t[]){ part->node, part->set, part->is_waiting,
						   amount->weight, amount->second });
	}
	fputs("\"sums\":", out);
	page_print_numbers(&numbers, out);
}

static void print_time(const struct page_parts *parts, FILE *out)
{
	const struct slicing *slicing = &parts->slicing;
	auto_vector number_list numbers = { 0 };

	fprintf(out,
		",\n\"time\":{\"quantum_ns\":%" PRIu64 ",\"coarse_ns\":%" PRIu64
		",\"coarse_until_ns\":%" PRIu64 ",\"first\":%" PRIu64 ",\"end\":%u,\"slices\":",
		slicing->quantum_ns, slicing->coarse_ns, slicing->coarse_until_ns,
		slicing->from_ns / slicing->quantum_ns, profile_slice_total(parts->profile));
	vector_for_each(slice, &parts->slices)
		add_record(&numbers, (uint64_t[]){ slice->sample, slice->first, slice->length,
						   slice->weight, slice->count });
	page_print_numbers(&numbers, out);
	fputc('}', out);
}

void page_print_parts(const struct flame_tree *tree, const struct flame_side *side,
		      const struct report_options *options, FILE *out)
{
	struct page_parts parts = { .profile = side->profile,
				    .parts = INTERN_FIXED(struct page_part),
				    .slicing = side->profile->slicing };

	gather(&parts, tree, side->event, options);
	fputc('{', out);
	print_labels(&parts, out);
	print_sums(&parts, out);
	if (parts.slicing.quantum_ns)
		print_time(&parts, out);
	fputc('}', out);
	intern_deinit(&parts.sets);
	intern_deinit(&parts.parts);
	vector_deinit(&parts.amounts);
	vector_deinit(&parts.slices);
}
