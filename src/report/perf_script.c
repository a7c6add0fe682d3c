/*
 * The text of `perf script`, which FlameScope, Perfetto and Firefox Profiler read. They count
 * records and pass over periods, so each sample gets one, and a wait one for each of its slices.
 */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/labels.h"
#include "report/formats.h"
#include "report/timeline.h"

#define MOST_RECORDS 100000000

struct script_writer {
	const struct profile *profile;
	const struct profile_event *event;
	char *event_name;
	struct intern texts;
	struct sites sites; /* labelled with texts */
	FILE *out;
};

static char *printable_without(const char *text, const char *unwanted)
{
	char *printable = text_printable(name_or_unknown(text));

	for (char *at = printable; (at = strpbrk(at, unwanted));)
		*at = '_';
	return printable;
}

static uint32_t text_of_site(const struct report_site *site, void *texts)
{
	auto_mem char *symbol = text_printable(site->symbol);
	/* Readers know the kernel's code by its file. */
	auto_mem char *file = printable_without(
		site->kind == CODE_KERNEL ? "[kernel.kallsyms]" : site->dso, "()");
	auto_mem char *text = xasprintf("%s (%s)", symbol, site->inlined ? "inlined" : file);

	return intern_add_string(texts, text);
}

static void print_stack(const struct script_writer *writer, uint32_t stack)
{
	const struct sites *sites = &writer->sites;

	for_each_node(node, writer->profile, stack) {
		for (uint32_t site = sites->starts[node->value + 1];
		     site-- > sites->starts[node->value];)
			fprintf(writer->out, "\t%16" PRIx64 " %s\n",
				writer->profile->frames[node->value].address,
				intern_string(&writer->texts, sites->labels.items[site]));
	}
	fputc('\n', writer->out);
}

static uint64_t records_of(const struct profile_slice *slice)
{
	return MAX(slice->count, 1);
}

/* The slice's records are the `done`th and following of `total` in its time. */
static void print_records(const struct script_writer *writer, const struct profile_slice *slice,
			  uint64_t done, uint64_t total)
{
	const struct profile *profile = writer->profile;
	const struct profile_sample *sample = &writer->event->samples[slice->sample];
	auto_mem char *comm =
		printable_without(label_text(profile, sample->labels, LABEL_COMM), "#");
	uint64_t quantum_ns = profile->slicing.quantum_ns, count = records_of(slice);

	for (uint64_t i = 0; i < count && !ferror(writer->out); i++) {
		uint64_t ns = slice->first * quantum_ns +
			      (unsigned __int128)quantum_ns * (done + i) / total;

		fprintf(writer->out, "%s %d/%d [%03d] %llu.%06llu: %" PRIu64 " %s:\n",
			comm[strspn(comm, " ")] ? comm + strspn(comm, " ") : UNKNOWN_NAME,
			MAX(label_id(profile, sample->labels, LABEL_PID), 0),
			MAX(label_id(profile, sample->labels, LABEL_TID), 0),
			MAX(label_id(profile, sample->labels, LABEL_CPU), 0), ns / NS_PER_SECOND,
			ns % NS_PER_SECOND / 1000,
			slice->weight / count + (i < slice->weight % count), writer->event_name);
		print_stack(writer, sample->stack);
	}
}

static void print_all(const struct script_writer *writer, const slice_list *list)
{
	for (size_t first = 0, end = 0; first < list->size; first = end) {
		uint64_t total = 0, done = 0;

		for (; end < list->size && list->items[end].first == list->items[first].first;
		     end++)
			total += records_of(&list->items[end]);
		for (size_t i = first; i < end; i++) {
			print_records(writer, &list->items[i], done, total);
			done += records_of(&list->items[i]);
		}
	}
}

/* Not every reader allows a comment, so these go to stderr. */
static void note_limits(const struct profile *profile, const struct profile_event *event)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < event->loss_count; i++)
		lost += event->losses[i].count;
	note("times are only as exact as the slices of %g ms: within one, samples are spread in no true order",
	     (double)MAX(profile->slicing.quantum_ns, profile->slicing.coarse_ns) / NS_PER_MS);
	if (lost)
		note("%" PRIu64 " samples were lost, and perf's text has no place to say so", lost);
}

int report_perf_script(const struct profile *profile, const struct report_options *options,
		       FILE *out, struct error *err)
{
	struct script_writer writer = { .profile = profile, .out = out };
	auto_vector slice_list list = { 0 };
	uint64_t records = 0;

	if (report_find_event(profile, options->event, &writer.event, err) < 0 ||
	    timeline_list(profile, writer.event, options, &list, err) < 0)
		return -1;
	vector_for_each(slice, &list)
		records += records_of(slice);
	if (records > MOST_RECORDS)
		return error_set(err, E2BIG,
				 "perf's text would have %" PRIu64
				 " records, past the limit of %d: choose some with --time",
				 records, MOST_RECORDS);

	auto_mem char *event_name = writer.event_name =
		printable_without(writer.event->info.name, " ");

	sites_init(&writer.sites, profile, options, text_of_site, &writer.texts);
	print_all(&writer, &list);
	sites_deinit(&writer.sites);
	intern_deinit(&writer.texts);
	note_limits(profile, writer.event);
	return 0;
}
