/* Folded stacks, read a line at a time. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "profile/builder.h"
#include "profile/folded_weights.h"
#include "profile/language.h"
#include "profile/readers.h"

#define MAX_COMM_LENGTH 15
#define SUFFIX_LENGTH 4 /* of _[k], _[i] and _[j] */

/* Maps text to the builder's ids, so that each distinct text is taken apart once. */
struct memo {
	struct intern texts;
	VECTOR(uint32_t) ids;
};

struct stack_key {
	uint32_t first_name; /* which may be a command's; "" if the line starts with a frame */
	uint32_t stack;
};

struct folded_reader {
	struct profile_builder *builder;
	struct profile_event_info info;
	struct memo frames;
	struct intern first_names, keys;
	struct prefix_tree stacks;
	VECTOR(long double) sums; /* of `keys` */
	struct folded_weights weights;
	VECTOR(struct text_span) names;
	VECTOR(uint32_t) stack;
	size_t stack_lines, lines_with_two_numbers;
	bool suggests_commands, suggests_frames;
};

static enum language language_of(struct text_span name)
{
	if (!span_length(name) || name.end[-1] != ']')
		return LANGUAGE_NONE;
	for (enum language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++) {
		size_t length = strlen(language_suffixes[language]);

		if (span_length(name) > length &&
		    !memcmp(name.end - length, language_suffixes[language], length))
			return language;
	}
	return LANGUAGE_NONE;
}

/* 'k', 'i', 'j', 'l' for that of a language, or 0. */
static char suffix_of(struct text_span name)
{
	if (language_of(name))
		return 'l';
	if (span_length(name) <= SUFFIX_LENGTH || name.end[-1] != ']' || name.end[-3] != '[' ||
	    name.end[-4] != '_')
		return 0;
	return strchr("kij", name.end[-2]) ? name.end[-2] : 0;
}

static bool is_marker(struct text_span name)
{
	return span_equals(name, TRUNCATED_NAME) || span_equals(name, STACK_UNAVAILABLE_NAME) ||
	       span_equals(name, GUEST_NAME) || span_equals(name, SLEEPING_NAME) ||
	       span_equals(name, UNINTERRUPTIBLE_NAME) || span_equals(name, RUNNABLE_NAME) ||
	       span_equals(name, FOLDED_NAME);
}

static struct profile_line line_of(struct profile_builder *builder, struct text_span name,
				   bool cut_suffix)
{
	size_t suffix_length = language_of(name) ? strlen(language_suffixes[language_of(name)])
			       : cut_suffix	 ? SUFFIX_LENGTH
						 : 0;
	auto_mem char *text = xstrndup(name.start, span_length(name) - suffix_length);
	struct profile_function function = { .name = text, .raw_name = text };

	return (struct profile_line){ .function = profile_builder_function(builder, &function) };
}

/* `names` is a function and those inlined into it. */
static uint32_t add_frame(struct profile_builder *builder, const struct text_span *names,
			  size_t count)
{
	auto_mem struct profile_line *lines = xcalloc(count, sizeof(*lines));
	struct profile_mapping mapping = { .kind = is_marker(names[0]) ? CODE_MARKER : CODE_USER };
	char suffix = suffix_of(names[0]);

	if (suffix == 'k')
		mapping = (struct profile_mapping){ .path = "[kernel.kallsyms]",
						    .kind = CODE_KERNEL };
	else if (suffix == 'j')
		mapping = (struct profile_mapping){ .path = "[jit]", .kind = CODE_JIT };
	mapping.language = language_of(names[0]);
	for (size_t i = 0; i < count; i++)
		lines[count - 1 - i] = line_of(builder, names[i], i || mapping.path);
	return profile_builder_frame(
		builder,
		&(struct profile_frame){ .mapping = profile_builder_mapping(builder, &mapping),
					 .line_count = count,
					 .lines = lines });
}

static uint32_t frame_of(struct folded_reader *reader, const struct text_span *names, size_t count)
{
	struct memo *memo = &reader->frames;
	uint32_t id = intern_add(&memo->texts, names->start, names[count - 1].end - names->start);

	if (id == memo->ids.size)
		vector_push(&memo->ids, add_frame(reader->builder, names, count));
	return memo->ids.items[id];
}

/* Where threads start. */
static bool is_entry(struct text_span name)
{
	static const char *const entries[] = {
		"_start",
		"__libc_start_main",
		"__libc_start_call_main",
		"clone",
		"clone3",
		"__clone",
		"__clone3",
		"start_thread",
		"thread_start",
		"runtime.goexit",
		"runtime.main",
		"<module>",
	};

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		if (span_equals(name, entries[i]))
			return true;
	}
	return false;
}

/* stackcollapse-perf.pl may append ids to a command. */
static bool is_too_long_for_comm(struct text_span name)
{
	while (name.end > name.start && strchr("0123456789/-?", name.end[-1]))
		name.end--;
	return u8_mbsnlen((const uint8_t *)name.start, span_length(name)) > MAX_COMM_LENGTH;
}

/* Nothing in the format says whether lines start with a command, so all of them have a say. */
static void weigh_first_name(struct folded_reader *reader)
{
	const struct text_span *names = reader->names.items;
	size_t count = reader->names.size;

	if (!span_length(names[0]) || is_marker(names[0]) || suffix_of(names[0]))
		return;

	bool is_root = count == 1 || is_entry(names[0]);

	if (!is_root && (is_entry(names[1]) || (span_length(names[1]) && *names[1].start == '[')))
		reader->suggests_commands = true;
	else if (is_root || is_too_long_for_comm(names[0]) ||
		 (count > 2 && span_equals(names[0], "main")))
		reader->suggests_frames = true;
}

static int split_names(struct folded_reader *reader, struct text_span stack, size_t number,
		       struct error *err)
{
	reader->names.size = 0;
	for (const char *start = stack.start; start < stack.end;) {
		const char *end = memchr(start, ';', stack.end - start) ?: stack.end;

		if (reader->names.size > MAX_SAVED_DEPTH)
			return error_set(err, EFBIG,
					 "line %zu has more than the limit of %d frames", number,
					 MAX_SAVED_DEPTH);
		vector_push(&reader->names, (struct text_span){ start, end });
		start = end + 1;
	}
	return 0;
}

static void add_stack(struct folded_reader *reader, long double weight)
{
	const struct text_span *names = reader->names.items;
	size_t end = reader->names.size;
	/* A first name that may be a command is set aside. */
	bool has_comm = end > 1 && !suffix_of(names[0]) && !is_marker(names[0]) &&
			suffix_of(names[1]) != 'i';
	struct stack_key key = { intern_add(&reader->first_names, names->start,
					    has_comm ? span_length(names[0]) : 0),
				 NO_NODE };
	uint64_t count = reader->info.counts_unknown ? 0 : weight;
	bool truncated = false;

	reader->stack.size = 0;
	for (size_t i = end; i-- > has_comm;) {
		if (i > has_comm && suffix_of(names[i]) == 'i')
			continue;
		truncated |= span_equals(names[i], TRUNCATED_NAME) ||
			     span_equals(names[i], STACK_UNAVAILABLE_NAME);
		vector_push(&reader->stack, frame_of(reader, names + i, end - i));
		end = i;
	}
	for (size_t i = reader->stack.size; i--;)
		key.stack = prefix_tree_child(&reader->stacks, key.stack, reader->stack.items[i]);

	uint32_t id = intern_add(&reader->keys, &key, sizeof(key));

	vector_resize(&reader->sums, reader->keys.count);
	reader->sums.items[id] += weight;
	reader->info.folded += span_equals(names[reader->names.size - 1], FOLDED_NAME) ? count : 0;
	reader->info.taken += count;
	reader->info.truncated += truncated ? count : 0;
}

static bool ends_in_number(struct text_span line)
{
	const char *at = line.end;

	while (at > line.start && at[-1] >= '0' && at[-1] <= '9')
		at--;
	return at < line.end && at > line.start && is_blank(at[-1]);
}

/* A command's name may start with '#' too. */
static bool is_comment(struct text_span line)
{
	return *line.start == '#' &&
	       (!memchr(line.start, ';', span_length(line)) || !ends_in_number(line));
}

static int read_line(void *context, struct text_span line, size_t number, struct error *err)
{
	struct folded_reader *reader = context;
	long double weight = 0;

	line = span_trimmed(line);
	if (!span_length(line) || is_comment(line))
		return 0;
	if (folded_weights_parse(&reader->weights, span_take_last_word(&line), number, &weight,
				 err) < 0 ||
	    split_names(reader, line, number, err) < 0)
		return -1;
	/* Collapsers write a bare weight for samples that had no stack. */
	if (!reader->names.size)
		vector_push(&reader->names, line);
	reader->stack_lines++;
	reader->lines_with_two_numbers += ends_in_number(line);
	weigh_first_name(reader);
	add_stack(reader, weight);
	return 0;
}

static uint32_t stack_under(struct folded_reader *reader, struct text_span root, uint32_t stack)
{
	const struct tree_node *nodes = reader->stacks.nodes.items;

	reader->stack.size = 0;
	for (; stack != NO_NODE; stack = nodes[stack].parent)
		vector_push(&reader->stack, nodes[stack].value);
	if (span_length(root))
		vector_push(&reader->stack, frame_of(reader, &root, 1));
	return profile_builder_stack(reader->builder, reader->stack.items, reader->stack.size);
}

static void add_samples(struct folded_reader *reader, int scale)
{
	bool has_commands = reader->suggests_commands || !reader->suggests_frames;

	if (has_commands)
		profile_builder_adopt_stacks(reader->builder, &reader->stacks);
	for (uint32_t id = 0; id < reader->keys.count; id++) {
		const struct stack_key *key = intern_key(&reader->keys, id, NULL);
		size_t length;
		const char *first = intern_key(&reader->first_names, key->first_name, &length);
		auto_mem char *comm = has_commands && length ? xstrndup(first, length) : NULL;
		long double sum = reader->sums.items[id];
		struct profile_sample sample = {
			.labels = profile_builder_task(
				reader->builder,
				&(struct profile_task){ TASK_UNKNOWN, TASK_UNKNOWN, TASK_UNKNOWN,
							.comm = comm }),
			.stack = key->stack,
			.weight = (uint64_t)llroundl(sum * scale) ?: sum > 0,
		};

		if (!has_commands)
			sample.stack =
				stack_under(reader,
					    length ? (struct text_span){ first, first + length }
						   : (struct text_span){ 0 },
					    key->stack);
		sample.count = reader->info.counts_unknown ? 0 : sample.weight;
		profile_builder_add_sample(reader->builder, 0, &sample);
	}
}

static int read_all_lines(struct folded_reader *reader, struct input *input, struct error *err)
{
	if (input_read_lines(input, read_line, reader, err) < 0)
		return -1;
	if (!reader->stack_lines)
		return error_set(err, ENODATA,
				 "it holds no stacks: check that whatever wrote it succeeded");
	if (reader->lines_with_two_numbers == reader->stack_lines)
		return error_set(
			err, EBADMSG,
			"every line ends in two numbers, as a diff's lines do: give the profiles that were compared");

	int scale = folded_weights_scale(&reader->weights, !reader->info.counts_unknown, err);

	if (scale < 0)
		return -1;
	/* Under another name, a merge cannot add them to whole weights. */
	if (scale == FRACTION_SCALE)
		reader->info.name = reader->info.requested = "folded-millionths";
	add_samples(reader, scale);
	return 0;
}

int read_folded(struct input *input, bool weights_are_counts, struct profile **ret,
		struct error *err)
{
	auto_free(profile_builder) struct profile_builder *builder = profile_builder_new();
	struct folded_reader reader = {
		.builder = builder,
		.keys = INTERN_FIXED(struct stack_key),
		.info = { .name = "folded",
			  .requested = "folded",
			  .unit = "count",
			  .has_stacks = true,
			  .counts_unknown = !weights_are_counts },
	};

	profile_builder_event(builder, &reader.info);

	int rc = read_all_lines(&reader, input, err);

	intern_deinit(&reader.frames.texts);
	vector_deinit(&reader.frames.ids);
	intern_deinit(&reader.first_names);
	intern_deinit(&reader.keys);
	prefix_tree_deinit(&reader.stacks);
	vector_deinit(&reader.sums);
	vector_deinit(&reader.names);
	vector_deinit(&reader.stack);
	if (rc < 0)
		return -1;
	profile_builder_update_event(builder, 0, &reader.info);
	*ret = profile_builder_finish(take(builder));
	return 0;
}
