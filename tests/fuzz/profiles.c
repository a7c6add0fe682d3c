/* Saved profiles. Whatever is read must also be fit to show, to compare and to save again. */
#include <string.h>

#include "base/text.h"
#include "diff/diff.h"
#include "profile/load.h"
#include "targets.h"

static struct profile *profile_of(const void *data, size_t size, bool counts)
{
	auto_close int fd = file_of(data, size);
	struct profile *profile;
	struct error err;

	return profile_read(fd, "input", counts, &profile, &err) < 0 ? NULL : profile;
}

static void check_printable(char *text, size_t size)
{
	assert(strlen(text) == size);
	for (char *at = text; (at = strchr(at, '\n'));)
		*at = ' ';

	auto_mem char *printable = text_printable(text);

	assert(!strcmp(text, printable));
}

static void check_same_weights(const struct profile *profile, const char *saved, size_t size)
{
	auto_free(profile) struct profile *again = profile_of(saved, size, false);

	assert(again && again->event_count == profile->event_count);
	for (uint32_t i = 0; i < profile->event_count; i++)
		assert(again->events[i].weight == profile->events[i].weight);
}

/* A few bytes can rightly ask for gigabytes of timeline. */
static bool has_long_timeline(const struct profile *profile)
{
	return profile->event_count &&
	       (profile->events->reported > 10000 ||
		slices_end(profile->events->slices, profile->events->slice_count) > 1000);
}

static void show(const struct profile *profile, const struct report_options *options,
		 enum report_format format)
{
	auto_mem char *text = NULL;
	struct error err;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int status = report_write(profile, options, format, out, &err);

	fclose(out);
	if (!status && (format == FORMAT_TABLE || format == FORMAT_FOLDED))
		check_printable(text, size);
	if (!status && format == FORMAT_PPROF)
		check_same_weights(profile, text, size);
}

static void compare(const struct profile *profile, const struct report_options *options)
{
	const struct diff_input input = { profile, "input", 0 };
	auto_free(diff) struct diff *diff = NULL;
	auto_fclose FILE *out = fopen("/dev/null", "we");
	struct error err;

	if (diff_new(&input, &input, &(struct diff_options){ .report = options }, &diff, &err) == 0)
		diff_write(diff, FORMAT_TABLE, (struct screen){ 0 }, out, &err);
}

/* The input's size chooses among the options. */
static bool read_and_show(const uint8_t *data, size_t size)
{
	auto_free(profile) struct profile *profile = profile_of(data, size, size & 1);
	struct report_options options = report_options_default();
	struct error err;

	if (!profile)
		return false;
	if (size & 2)
		report_parse_sort("pid,tid,cpu,cgroup,unit,container,dso,srcline", &options, &err);
	compare(profile, &options);
	options.graph.kind = size >> 2 & 3;
	options.counts = size & 16;
	options.screen = size & 64 ? (struct screen){ 40, 24, false } : (struct screen){ 0 };
	options.frames = size & 128 ? FRAMES_APP : FRAMES_ALL;
	options.side_by_side = size & 32;
	for (enum report_format format = FORMAT_TABLE; format < FORMAT_END; format++) {
		if (!format_can(format, FORMAT_TIMELINE) || !has_long_timeline(profile))
			show(profile, &options, format);
	}
	return true;
}

/* The reader tells the formats apart by itself. Each target keeps its corpus apart. */
bool fuzz_pprof(const uint8_t *data, size_t size)
{
	return read_and_show(data, size);
}

bool fuzz_folded(const uint8_t *data, size_t size)
{
	return read_and_show(data, size);
}

bool fuzz_perf_data(const uint8_t *data, size_t size)
{
	return read_and_show(data, size);
}

bool fuzz_perf_script(const uint8_t *data, size_t size)
{
	return read_and_show(data, size);
}
