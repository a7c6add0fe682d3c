/* What people type, and short names that others choose. Nothing is run: options are only read. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/config.h"
#include "event/catalog.h"
#include "profile/cgroup_path.h"
#include "store/times.h"
#include "targets.h"

bool fuzz_config(const uint8_t *data, size_t size)
{
	auto_close int fd = file_of(data, size);
	auto_mem char *path = xasprintf("/proc/self/fd/%d", fd);
	bool accepted = true;

	setenv("BPFPROF_CONFIG", path, true);
	for (const struct subcommand *const *each = subcommands; *each; each++) {
		auto_free(settings) struct settings *settings = settings_new();
		struct error err;

		accepted &= config_apply(*each, &(struct command_line){ 0 }, settings, &err) == 0;
	}
	return accepted;
}

/* A word on each line. */
bool fuzz_arguments(const uint8_t *data, size_t size)
{
	auto_free(settings) struct settings *settings = settings_new();
	auto_vector VECTOR(char *) words = { 0 };
	auto_mem char *text = text_of(data, size);
	const struct subcommand *subcommand;
	struct error err;

	setenv("BPFPROF_CONFIG", "/dev/null", true);
	vector_push(&words, "bpfprof");
	for (char *rest = text; rest;)
		vector_push(&words, strsep(&rest, "\n"));
	vector_push(&words, NULL);
	/* Makes getopt forget its place in the last input. */
	optind = 0;
	(void)getopt(1, words.items, "");
	return arguments_parse(words.size - 1, words.items, &subcommand, settings, &err) == 0;
}

/* For the machine that seeds.py describes in $FUZZ_MACHINE. */
bool fuzz_event(const uint8_t *data, size_t size)
{
	const struct event_defaults defaults = { .frequency = 99,
						 .max_stack = 16,
						 .counting = size % 4 == 0 };
	auto_mem char *text = text_of(data, size);
	auto_events event_list events = { 0 };
	static struct catalog catalog;
	struct error err;

	if (!catalog.pmu_directory) {
		catalog = catalog_of_this_machine();
		catalog.vendor_names = false; /* libpfm4 would take nearly all the time */
		catalog.pmu_directory = xasprintf("%s/pmus", getenv("FUZZ_MACHINE"));
		catalog.tracing_directory = xasprintf("%s/tracing", getenv("FUZZ_MACHINE"));
	}
	if (event_list_parse_for(&catalog, &events, text, &defaults, &err) < 0)
		return false;
	vector_for_each(event, &events) {
		assert(has_text(event->name));
		free(event_attributes(event));
		event_expected_rate(event);
	}
	return true;
}

bool fuzz_quantity(const uint8_t *data, size_t size)
{
	auto_mem char *text = text_of(data, size);
	auto_vector cpu_list cpus = { 0 };
	uint64_t value;
	int readings = parse_unsigned(text, &value);

	if (parse_duration(text, &value)) {
		assert(value <= INT64_MAX && has_text(duration_text(value).text));
		readings++;
	}
	readings += parse_size(text, &value);
	readings += parse_cpu_list(text, &cpus);
	vector_for_each(cpu, &cpus)
		assert(*cpu >= 0 && *cpu < MAX_CPUS);
	return readings;
}

bool fuzz_times(const uint8_t *data, size_t size)
{
	auto_mem char *text = text_of(data, size);
	struct error err;
	struct span span;

	if (span_parse_range(text, 1800000000 * NS_PER_SECOND, &span, &err) < 0)
		return false;
	assert(span.start_ns <= span.end_ns);
	return has_text(span_text(span).text);
}

bool fuzz_piece_name(const uint8_t *data, size_t size)
{
	auto_mem char *text = text_of(data, size);
	struct piece piece;

	if (!piece_parse_name(text, &piece))
		return false;
	assert(!strcmp(piece_name(&piece).text, text));
	assert(piece.first <= piece.last && piece.span.start_ns <= piece.span.end_ns);
	return true;
}

bool fuzz_cgroup_path(const uint8_t *data, size_t size)
{
	auto_mem char *path = text_of(data, size);
	auto_mem char *unit = cgroup_path_unit(path), *container = cgroup_path_container(path);

	assert(strstr(path, unit ?: "") && strstr(path, container ?: ""));
	return unit || container;
}

bool fuzz_printable(const uint8_t *data, size_t size)
{
	auto_mem char *text = text_of(data, size), *printable = text_printable(text);
	auto_mem char *valid = text_valid_utf8(printable);

	assert(!strcmp(valid, printable));
	for (const uint8_t *at = (const uint8_t *)printable; *at; at++)
		assert(*at >= ' ' && *at != 0x7f && (*at != 0xc2 || at[1] >= 0xa0));
	return *printable;
}
