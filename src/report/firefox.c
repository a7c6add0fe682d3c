/*
 * Firefox Profiler's processed format, version 56, which later releases upgrade as they load it.
 * Each thread has tables of its own. A table is an object of columns.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/gzip_stream.h"
#include "base/text.h"
#include "profile/labels.h"
#include "report/counting_sort.h"
#include "report/flame_notices.h"
#include "report/formats.h"
#include "report/json_values.h"
#include "report/timeline.h"

#define NO_STRING UINT32_MAX
#define ALMOST_ALL 0.999

enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_MANAGED,
	CATEGORY_WAITING,
};

/* The first must be the grey one. A transparent one leaves a gap in its thread's graph. */
static const char *const categories[][2] = {
	[CATEGORY_OTHER] = { "Other", "grey" },		[CATEGORY_USER] = { "User", "yellow" },
	[CATEGORY_KERNEL] = { "Kernel", "orange" },	[CATEGORY_MANAGED] = { "Runtime", "green" },
	[CATEGORY_WAITING] = { "Idle", "transparent" },
};

struct firefox_function {
	uint32_t name, library, file; /* strings */
	uint32_t category;
};

struct thread_key {
	int32_t pid, tid;
};

struct firefox_writer {
	const struct profile *profile;
	const struct profile_event *event;
	const struct report_options *options;
	struct intern strings, functions;
	struct sites sites; /* labelled with functions */
	uint32_t *stacks;   /* by sample: 1 + its node in its thread's tree, or 0 */
	FILE *out;
};

/* A frame is a function, and both have the same index. */
struct thread_tables {
	VECTOR(struct profile_slice) slices;
	struct intern functions, libraries;
	struct prefix_tree stacks;
};

/* `value` is an expression in `index`. */
#define PRINT_COLUMN(out, name, index, count, format, value)                  \
	do {                                                                  \
		fputs("\"" name "\":[", out);                                 \
		for (size_t index = 0; index < (count); index++)              \
			fprintf(out, "%s" format, index ? "," : "", (value)); \
		fputs("],", out);                                             \
	} while (0)

static void print_constant(FILE *out, const char *name, size_t count, const char *value)
{
	fprintf(out, "\"%s\":[", name);
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s%s", i ? "," : "", value);
	fputs("],", out);
}

static const char *or_null(uint32_t index, char digits[LABEL_DIGITS])
{
	snprintf(digits, LABEL_DIGITS, "%" PRIu32, index);
	return index == UINT32_MAX ? "null" : digits;
}

static void print_json(json_t *value, int flags, FILE *out)
{
	json_dumpf(must_have(value), out, flags | JSON_ENCODE_ANY | JSON_COMPACT);
	json_decref(value);
}

static uint32_t string_id(struct firefox_writer *writer, const char *text)
{
	auto_mem char *printable = text_printable(text);

	return *text ? intern_add_string(&writer->strings, printable) : NO_STRING;
}

static enum category category_of(const struct report_site *site)
{
	if (site->kind == CODE_MARKER)
		return is_wait_name(site->symbol) ? CATEGORY_WAITING : CATEGORY_OTHER;
	if (site->kind == CODE_KERNEL)
		return CATEGORY_KERNEL;
	return site->kind == CODE_JIT || site->language ? CATEGORY_MANAGED : CATEGORY_USER;
}

static uint32_t function_of_site(const struct report_site *site, void *context)
{
	struct firefox_writer *writer = context;
	struct firefox_function function = {
		.name = string_id(writer, site->symbol),
		.library = site->kind == CODE_MARKER ? NO_STRING : string_id(writer, site->dso),
		.file = string_id(writer, site->file),
		.category = category_of(site),
	};

	return intern_add(&writer->functions, &function, sizeof(function));
}

static uint32_t add_call(struct thread_tables *tables, uint32_t caller, uint32_t function)
{
	return prefix_tree_child(&tables->stacks, caller,
				 intern_add(&tables->functions, &function, sizeof(function)));
}

/* Labels that are sort keys become frames at the root. */
static uint32_t add_stack(struct firefox_writer *writer, struct thread_tables *tables,
			  const struct profile_sample *sample)
{
	auto_vector label_list functions = { 0 };
	uint32_t node = NO_NODE;

	for (unsigned int i = 0; i < writer->options->key_count; i++) {
		const char *key = sort_key_open_label(writer->options, writer->options->keys[i]);
		char digits[LABEL_DIGITS];

		if (!key)
			continue;

		auto_mem char *name = xasprintf(
			"%s=%s", key, label_value(writer->profile, sample->labels, key, digits));

		node = add_call(tables, node,
				function_of_site(&(struct report_site){ .symbol = name,
									.file = "",
									.kind = CODE_MARKER },
						 writer));
	}
	sites_expand(&writer->sites, writer->profile, sample->stack, &functions);
	vector_for_each(function, &functions)
		node = add_call(tables, node, *function);
	return node;
}

static const struct firefox_function *function_at(const struct firefox_writer *writer,
						  const struct thread_tables *tables, size_t index)
{
	return intern_key(&writer->functions,
			  *(const uint32_t *)intern_key(&tables->functions, index, NULL), NULL);
}

static int32_t library_of(struct thread_tables *tables, const struct firefox_function *function)
{
	return function->library == NO_STRING
		       ? -1
		       : (int32_t)intern_add(&tables->libraries, &function->library,
					     sizeof(uint32_t));
}

static void print_code(const struct firefox_writer *writer, struct thread_tables *tables)
{
	size_t count = tables->functions.count, nodes = tables->stacks.nodes.size;
	char digits[LABEL_DIGITS];
	FILE *out = writer->out;

	fputs("\"stackTable\":{", out);
	PRINT_COLUMN(out, "frame", i, nodes, "%u", tables->stacks.nodes.items[i].value);
	PRINT_COLUMN(out, "prefix", i, nodes, "%s",
		     or_null(tables->stacks.nodes.items[i].parent, digits));
	fprintf(out, "\"length\":%zu},\"frameTable\":{", nodes);
	PRINT_COLUMN(out, "func", i, count, "%zu", i);
	PRINT_COLUMN(out, "category", i, count, "%u", function_at(writer, tables, i)->category);
	print_constant(out, "subcategory", count, "0");
	print_constant(out, "address", count, "-1");
	print_constant(out, "inlineDepth", count, "0");
	print_constant(out, "nativeSymbol", count, "null");
	print_constant(out, "innerWindowID", count, "0");
	print_constant(out, "line", count, "null");
	print_constant(out, "column", count, "null");
	fprintf(out, "\"length\":%zu},\"funcTable\":{", count);
	PRINT_COLUMN(out, "name", i, count, "%u", function_at(writer, tables, i)->name);
	PRINT_COLUMN(out, "resource", i, count, "%d",
		     library_of(tables, function_at(writer, tables, i)));
	PRINT_COLUMN(out, "fileName", i, count, "%s",
		     or_null(function_at(writer, tables, i)->file, digits));
	print_constant(out, "isJS", count, "false");
	print_constant(out, "relevantForJS", count, "false");
	print_constant(out, "lineNumber", count, "null");
	print_constant(out, "columnNumber", count, "null");
	fprintf(out, "\"length\":%zu},\"resourceTable\":{", count);
	count = tables->libraries.count;
	PRINT_COLUMN(out, "name", i, count, "%u",
		     *(const uint32_t *)intern_key(&tables->libraries, i, NULL));
	print_constant(out, "lib", count, "null");
	print_constant(out, "host", count, "null");
	print_constant(out, "type", count, "1");
	fprintf(out, "\"length\":%zu}", count);
}

/* The entries of one slice share it by their weights, and each is dated by its end. */
static void print_times(const struct firefox_writer *writer, const struct thread_tables *tables)
{
	const struct profile_slice *slices = tables->slices.items;
	double quantum_ms = (double)writer->profile->slicing.quantum_ns / NS_PER_MS;

	fputs("\"time\":[", writer->out);
	for (size_t first = 0, end = 0; first < tables->slices.size; first = end) {
		double total = 0, done = 0;

		for (; end < tables->slices.size && slices[end].first == slices[first].first; end++)
			total += slices[end].weight;
		for (size_t i = first; i < end; i++) {
			done += slices[i].weight;
			fprintf(writer->out, "%s%.3f", i ? "," : "",
				(slices[i].first + ALMOST_ALL * done / total) * quantum_ms);
		}
	}
	fputs("],", writer->out);
}

static uint64_t cpu_microseconds(const struct firefox_writer *writer,
				 const struct profile_slice *slice)
{
	return stack_is_waiting(writer->profile, writer->event->samples[slice->sample].stack)
		       ? 0
		       : slice->weight / 1000;
}

static void print_samples(const struct firefox_writer *writer, const struct thread_tables *tables)
{
	const struct profile_slice *slices = tables->slices.items;
	const char *unit = flame_unit(writer->event, writer->options);
	bool is_time = !strcmp(unit, "nanoseconds");
	FILE *out = writer->out;

	fputs("\"samples\":{", out);
	PRINT_COLUMN(out, "stack", i, tables->slices.size, "%u",
		     writer->stacks[slices[i].sample] - 1);
	PRINT_COLUMN(out, "weight", i, tables->slices.size, "%.15g",
		     slices[i].weight / (is_time ? 1e6 : 1));
	if (is_time)
		PRINT_COLUMN(out, "threadCPUDelta", i, tables->slices.size, "%" PRIu64,
			     cpu_microseconds(writer, &slices[i]));
	print_times(writer, tables);
	fprintf(out, "\"weightType\":\"%s\",\"length\":%zu},",
		is_time			 ? "tracing-ms"
		: !strcmp(unit, "bytes") ? "bytes"
					 : "samples",
		tables->slices.size);
}

static struct thread_key thread_of(const struct firefox_writer *writer, uint32_t sample)
{
	uint32_t set = writer->event->samples[sample].labels;

	return (struct thread_key){ label_id(writer->profile, set, LABEL_PID),
				    label_id(writer->profile, set, LABEL_TID) };
}

static void print_thread(struct firefox_writer *writer, struct thread_tables *tables,
			 const char *process_name)
{
	uint32_t last = tables->slices.items[tables->slices.size - 1].sample;
	struct thread_key thread = thread_of(writer, last);
	auto_mem char *name = text_printable(name_or_unknown(
		label_text(writer->profile, writer->event->samples[last].labels, LABEL_COMM)));
	auto_mem char *process = text_printable(process_name);

	vector_for_each(slice, &tables->slices) {
		if (!writer->stacks[slice->sample])
			writer->stacks[slice->sample] =
				1 +
				add_stack(writer, tables, &writer->event->samples[slice->sample]);
	}
	fputc('{', writer->out);
	print_json(json_pack("{ss ss sb so si}", "name", name, "processName", process,
			     "isMainThread", thread.pid == thread.tid, "pid",
			     json_sprintf("%d", thread.pid), "tid", thread.tid),
		   JSON_EMBED, writer->out);
	fputs(",\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
	      "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],"
	      "\"markers\":{\"data\":[],\"name\":[],\"startTime\":[],\"endTime\":[],\"phase\":[],\"category\":[],\"length\":0},"
	      "\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[],\"length\":0},",
	      writer->out);
	print_samples(writer, tables);
	print_code(writer, tables);
	fputc('}', writer->out);
}

static void print_threads(struct firefox_writer *writer, const slice_list *list)
{
	auto_intern struct intern threads = INTERN_FIXED(struct thread_key),
				  pids = INTERN_FIXED(int32_t);
	auto_mem uint32_t *thread_ids = xcalloc(list->size, sizeof(*thread_ids));
	auto_vector VECTOR(const char *) process_names = { 0 }; /* of `pids` */

	for (size_t i = 0; i < list->size; i++) {
		struct thread_key thread = thread_of(writer, list->items[i].sample);
		uint32_t process = intern_add(&pids, &thread.pid, sizeof(thread.pid));

		thread_ids[i] = intern_add(&threads, &thread, sizeof(thread));
		vector_resize(&process_names, pids.count);
		if (!process_names.items[process] || thread.pid == thread.tid)
			process_names.items[process] = name_or_unknown(label_text(
				writer->profile,
				writer->event->samples[list->items[i].sample].labels, LABEL_COMM));
	}

	auto_mem uint32_t *order = counting_sort(NULL, list->size, thread_ids, threads.count);

	for (uint32_t id = 0, next = 0; id < threads.count && !ferror(writer->out); id++) {
		const struct thread_key *thread = intern_key(&threads, id, NULL);
		struct thread_tables tables = { .functions = INTERN_FIXED(uint32_t),
						.libraries = INTERN_FIXED(uint32_t) };

		for (; next < list->size && thread_ids[order[next]] == id; next++)
			vector_push(&tables.slices, list->items[order[next]]);
		fputs(id ? "," : "", writer->out);
		if (tables.slices.size)
			print_thread(writer, &tables,
				     process_names.items[intern_add(&pids, &thread->pid,
								    sizeof(thread->pid))]);
		vector_deinit(&tables.slices);
		intern_deinit(&tables.functions);
		intern_deinit(&tables.libraries);
		prefix_tree_deinit(&tables.stacks);
	}
}

static json_t *entry(const char *label, json_t *value)
{
	return json_pack("{ss ss so}", "label", label, "format", "string", "value", value);
}

static json_t *meta_object(const struct firefox_writer *writer)
{
	const struct profile *profile = writer->profile;
	double quantum_ms = (double)profile->slicing.quantum_ns / NS_PER_MS;
	json_t *kinds = must_have(json_array()), *entries = must_have(json_array());
	auto_notices notice_list notices = { 0 };
	auto_mem char *event = text_printable(writer->event->info.name);

	for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
		json_array_append_new(kinds,
				      json_pack("{ss ss s[s]}", "name", categories[i][0], "color",
						categories[i][1], "subcategories", "Other"));
	json_array_append_new(
		entries, entry("Times", json_sprintf("Only as exact as the slices, of up to %g ms.",
						     (double)MAX(profile->slicing.quantum_ns,
								 profile->slicing.coarse_ns) /
							     NS_PER_MS)));
	flame_notices_add(&notices, &(struct flame_side){ profile, writer->event, "", 0 },
			  writer->options);
	vector_for_each(notice, &notices)
		json_array_append_new(entries, entry("Note", json_string(*notice)));
	return json_pack("{si si sf sf si so si sb s[] so s[{ss so}] sb sb s{ss ss ss}}", "version",
			 30, "preprocessedProfileVersion", 56, "interval", quantum_ms, "startTime",
			 (double)profile->start_time_ns / NS_PER_MS, "processType", 0, "product",
			 json_sprintf("bpfprof: %s, in slices of %g ms", event, quantum_ms),
			 "stackwalk", 1, "symbolicated", true, "markerSchema", "categories", kinds,
			 "extra", "label", "bpfprof", "entries", entries, "usesOnlyOneStackType",
			 true, "sourceCodeIsNotOnSearchfox", true, "sampleUnits", "time", "ms",
			 "eventDelay", "ms", "threadCPUDelta", "\u00b5s");
}

int report_firefox(const struct profile *profile, const struct report_options *options, FILE *out,
		   struct error *err)
{
	struct firefox_writer writer = { .profile = profile,
					 .options = options,
					 .functions = INTERN_FIXED(struct firefox_function) };
	auto_vector slice_list list = { 0 };

	if (report_find_event(profile, options->event, &writer.event, err) < 0 ||
	    timeline_list(profile, writer.event, options, &list, err) < 0)
		return -1;

	auto_mem uint32_t *stacks = writer.stacks =
		xcalloc(writer.event->sample_count, sizeof(*stacks));
	auto_fclose FILE *gzip = writer.out = gzip_stream_open(out);

	sites_init(&writer.sites, profile, options, function_of_site, &writer);
	fputs("{\"meta\":", gzip);
	print_json(meta_object(&writer), 0, gzip);
	fputs(",\"libs\":[],\"threads\":[", gzip);
	print_threads(&writer, &list);
	fputs("],\"shared\":{\"stringArray\":[", gzip);
	for (uint32_t id = 0; id < writer.strings.count; id++) {
		fputs(id ? "," : "", gzip);
		print_json(json_string(intern_string(&writer.strings, id)), 0, gzip);
	}
	fputs("]}}\n", gzip);
	sites_deinit(&writer.sites);
	intern_deinit(&writer.strings);
	intern_deinit(&writer.functions);
	return 0;
}
