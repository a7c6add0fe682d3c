#include "sketch.h"

#include <string.h>

#include "base/alloc.h"
#include "unit.h"

static uint32_t add_frame(struct profile_builder *builder, char *text, uint64_t address)
{
	static const struct profile_mapping mappings[] = {
		{ .path = "/bin/app", .kind = CODE_USER },
		{ .path = "/lib/libc.so.6", .kind = CODE_USER },
		{ .path = "[kernel.kallsyms]", .kind = CODE_KERNEL },
		{ .path = "[jit]", .kind = CODE_JIT },
	};
	static const char *const prefixes[] = { "", "l:", "k:", "j:" };
	struct profile_line lines[8];
	size_t which = ARRAY_SIZE(prefixes) - 1, first = ARRAY_SIZE(lines);

	if (!strncmp(text, "m:", 2))
		return profile_builder_marker(builder, text + 2);
	while (strncmp(text, prefixes[which], strlen(prefixes[which])))
		which--;
	text += strlen(prefixes[which]);
	for (char *name; (name = strsep(&text, "+"));) {
		auto_mem char *raw_name = xasprintf("_Z%s", name);
		struct profile_function function = { .name = name, .raw_name = raw_name };

		lines[--first] = (struct profile_line){ .function = profile_builder_function(
								builder, &function) };
	}

	struct profile_frame frame = { address, profile_builder_mapping(builder, &mappings[which]),
				       ARRAY_SIZE(lines) - first, lines + first };
	return profile_builder_frame(builder, &frame);
}

void sketch_add(struct profile_builder *builder, uint32_t event, struct profile_task task,
		const char *stack, uint64_t count, uint64_t weight)
{
	auto_mem char *copy = xstrdup(stack);
	uint32_t frames[64], first = ARRAY_SIZE(frames);

	/* Addresses vary, so that equal names come from different frames. */
	for (char *rest = copy, *text; (text = strsep(&rest, "|"));)
		frames[--first] = add_frame(builder, text, weight % 2);

	struct profile_sample sample = { profile_builder_task(builder, &task),
					 profile_builder_stack(builder, frames + first,
							       ARRAY_SIZE(frames) - first),
					 count, weight };
	profile_builder_add_sample(builder, event, &sample);
}

struct profile *sketch_profile(const char *comm, const char *const *stacks)
{
	struct profile_builder *builder = profile_builder_new();

	profile_builder_event(builder, &(struct profile_event_info){ .name = "cpu-clock" });
	for (; *stacks; stacks++)
		sketch_add(builder, 0,
			   (struct profile_task){ .pid = 1, .tid = 1, .comm = comm, .cgroup = "/" },
			   *stacks, 1, 1);
	return profile_builder_finish(builder);
}

struct report_options sketch_options(const char *sort_keys)
{
	struct report_options options = report_options_default();
	struct error err;

	assert_int_equal(report_parse_sort(sort_keys, &options, &err), 0);
	return options;
}

char *sketch_report(const struct profile *profile, struct report_options options,
		    enum report_format format)
{
	struct error err;
	size_t size;
	char *text;
	FILE *out = must_have(open_memstream(&text, &size));

	assert_int_equal(report_write(profile, &options, format, out, &err), 0);
	fclose(out);
	return text;
}

char *sketch_read_file(const char *path)
{
	auto_fclose FILE *in = fopen(path, "r");
	auto_mem char *text = NULL;
	size_t size = 0;

	return in && getdelim(&text, &size, 0, in) > 0 ? take(text) : xstrdup("");
}

void assert_golden(const char *name, const char *text)
{
	auto_mem char *path = xasprintf("tests/golden/%s", name);

	if (getenv("UPDATE_GOLDEN")) {
		auto_fclose FILE *out = fopen(path, "w");

		assert_true(out && fputs(text, out) >= 0);
	}

	auto_mem char *expected = sketch_read_file(path);
	assert_string_equal(text, expected);
}

void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' is not in:\n%s", part, text);
}
