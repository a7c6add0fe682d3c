/* Folded stacks, read a line at a time. */
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/parse.h"
#include "profile/builder.h"
#include "profile/readers.h"

#define MAX_LINE_MIB 16
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DIGITS "0123456789"
#define SUFFIX_LENGTH 4 /* of _[k], _[i] and _[j] */

struct text_span {
	const char *start, *end;
};

/* Maps text to the builder's ids, so that each distinct text is taken apart once. */
struct memo {
	struct intern texts;
	VECTOR(uint32_t) ids;
};

struct folded_reader {
	struct profile_builder *builder;
	struct profile_event_info info;
	struct memo tasks, frames;
	VECTOR(struct text_span) names;
	VECTOR(uint32_t) stack;
	size_t line_number, stack_lines, lines_with_two_numbers;
	uint64_t weight;
};

static size_t length_of(struct text_span span)
{
	return span.end - span.start;
}

static bool equals(struct text_span span, const char *text)
{
	return length_of(span) == strlen(text) && !memcmp(span.start, text, length_of(span));
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static struct text_span trimmed(struct text_span span)
{
	while (span.start < span.end && is_blank(*span.start))
		span.start++;
	while (span.start < span.end && is_blank(span.end[-1]))
		span.end--;
	return span;
}

/* 'k', 'i', 'j', or 0. */
static char suffix_of(struct text_span name)
{
	if (length_of(name) <= SUFFIX_LENGTH || name.end[-1] != ']' || name.end[-3] != '[' ||
	    name.end[-4] != '_')
		return 0;
	return strchr("kij", name.end[-2]) ? name.end[-2] : 0;
}

static bool is_marker(struct text_span name)
{
	return equals(name, TRUNCATED_NAME) || equals(name, STACK_UNAVAILABLE_NAME) ||
	       equals(name, SLEEPING_NAME) || equals(name, UNINTERRUPTIBLE_NAME) ||
	       equals(name, RUNNABLE_NAME) || equals(name, FOLDED_NAME);
}

static struct profile_line line_of(struct profile_builder *builder, struct text_span name,
				   bool cut_suffix)
{
	auto_mem char *text =
		xstrndup(name.start, length_of(name) - (cut_suffix ? SUFFIX_LENGTH : 0));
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

static uint32_t task_of(struct folded_reader *reader, struct text_span name)
{
	struct memo *memo = &reader->tasks;
	uint32_t id = intern_add(&memo->texts, name.start, length_of(name));

	if (id == memo->ids.size) {
		auto_mem char *comm = xstrndup(name.start, length_of(name));
		struct profile_task task = {
			.pid = TASK_UNKNOWN, .tid = TASK_UNKNOWN, .cpu = TASK_UNKNOWN, .comm = comm
		};

		vector_push(&memo->ids, profile_builder_task(reader->builder, &task));
	}
	return memo->ids.items[id];
}

static int split_names(struct folded_reader *reader, struct text_span stack, struct error *err)
{
	reader->names.size = 0;
	for (const char *start = stack.start; start < stack.end;) {
		const char *end = memchr(start, ';', stack.end - start) ?: stack.end;

		if (reader->names.size > MAX_SAVED_DEPTH)
			return error_set(err, EFBIG,
					 "line %zu has more than the limit of %d frames",
					 reader->line_number, MAX_SAVED_DEPTH);
		vector_push(&reader->names, (struct text_span){ start, end });
		start = end + 1;
	}
	return 0;
}

static void add_sample(struct folded_reader *reader, uint64_t weight)
{
	const struct text_span *names = reader->names.items;
	size_t end = reader->names.size;
	/* The first name is the command's, unless it can only be a frame. */
	bool has_comm = end > 1 && !suffix_of(names[0]) && !is_marker(names[0]) &&
			suffix_of(names[1]) != 'i';
	struct profile_sample sample = {
		.labels = task_of(reader,
				  has_comm ? names[0]
					   : (struct text_span){ names->start, names->start }),
		.count = reader->info.counts_unknown ? 0 : weight,
		.weight = weight,
	};
	bool truncated = false;

	reader->stack.size = 0;
	for (size_t i = end; i-- > has_comm;) {
		if (i > has_comm && suffix_of(names[i]) == 'i')
			continue;
		truncated |= equals(names[i], TRUNCATED_NAME) ||
			     equals(names[i], STACK_UNAVAILABLE_NAME);
		vector_push(&reader->stack, frame_of(reader, names + i, end - i));
		end = i;
	}
	sample.stack =
		profile_builder_stack(reader->builder, reader->stack.items, reader->stack.size);
	profile_builder_add_sample(reader->builder, 0, &sample);
	reader->info.folded +=
		equals(names[reader->names.size - 1], FOLDED_NAME) ? sample.count : 0;
	reader->info.taken += sample.count;
	reader->info.truncated += truncated ? sample.count : 0;
}

/* Cuts the last word off a trimmed line. */
static struct text_span take_last_word(struct text_span *line)
{
	struct text_span word = { line->end, line->end };

	while (word.start > line->start && !is_blank(word.start[-1]))
		word.start--;
	*line = trimmed((struct text_span){ line->start, word.start });
	return word;
}

static bool ends_in_number(struct text_span line)
{
	const char *at = line.end;

	while (at > line.start && at[-1] >= '0' && at[-1] <= '9')
		at--;
	return at < line.end && at > line.start && is_blank(at[-1]);
}

static int parse_weight(struct folded_reader *reader, struct text_span word, uint64_t *weight,
			struct error *err)
{
	auto_mem char *text = xstrndup(word.start, length_of(word));
	char *rest = text + strspn(text, DIGITS);

	/* Scripts that sum floats write 12.0. In 12.000 the point may part thousands. */
	if (!strcmp(rest, ".0") || !strcmp(rest, ".00") || !strcmp(rest, ".000000"))
		*rest = '\0';
	if (*rest || rest == text)
		return error_set(
			err, EBADMSG,
			"line %zu ends in '%.60s', which is no weight: folded stacks end in a space and a whole number, as in 'app;main;work 12'",
			reader->line_number, text);
	if (!parse_unsigned(text, weight) || !add_within_limit(&reader->weight, *weight))
		return error_set(err, EOVERFLOW,
				 "at line %zu the weights pass the limit of 2^63: scale them down",
				 reader->line_number);
	return 0;
}

/* A command's name may start with '#' too. */
static bool is_comment(struct text_span line)
{
	return *line.start == '#' &&
	       (!memchr(line.start, ';', length_of(line)) || !ends_in_number(line));
}

static int read_line(struct folded_reader *reader, struct text_span line, struct error *err)
{
	uint64_t weight;

	/* On any line, since files get concatenated. */
	if (length_of(line) >= 3 && !memcmp(line.start, BYTE_ORDER_MARK, 3))
		line.start += 3;
	line = trimmed(line);
	if (!length_of(line) || is_comment(line))
		return 0;
	if (memchr(line.start, '\0', length_of(line)))
		return error_set(
			err, EBADMSG,
			"line %zu holds a NUL byte: the file is corrupt, or is neither pprof nor folded stacks",
			reader->line_number);
	if (parse_weight(reader, take_last_word(&line), &weight, err) < 0 ||
	    split_names(reader, line, err) < 0)
		return -1;
	/* Collapsers write a bare weight for samples that had no stack. */
	if (!reader->names.size)
		vector_push(&reader->names, line);
	reader->stack_lines++;
	reader->lines_with_two_numbers += ends_in_number(line);
	add_sample(reader, weight);
	return 0;
}

/* Reads and drops the whole lines in the input. They end in LF, CRLF or CR. */
static int read_whole_lines(struct folded_reader *reader, struct input *input, struct error *err)
{
	const char *start = input->bytes.items, *end = start + input->bytes.size, *feed = NULL;

	while (start < end) {
		if (!feed || feed < start)
			feed = memchr(start, '\n', end - start) ?: end;

		const char *stop = memchr(start, '\r', feed - start) ?: feed;

		if (stop == end || (*stop == '\r' && stop + 1 == end))
			break;
		reader->line_number++;
		if (read_line(reader, (struct text_span){ start, stop }, err) < 0)
			return -1;
		start = (stop + 1 == feed ? feed : stop) + 1;
	}
	input_drop(input, start - input->bytes.items);
	if (input->bytes.size > MAX_LINE_MIB << 20)
		return error_set(err, EFBIG, "line %zu is longer than the limit of %d MiB",
				 reader->line_number + 1, MAX_LINE_MIB);
	return 0;
}

static int read_all_lines(struct folded_reader *reader, struct input *input, struct error *err)
{
	for (int more = 1; more;) {
		if (read_whole_lines(reader, input, err) < 0)
			return -1;
		more = input_read_more(input, err) ?: input_next_member(input, err);
		if (more < 0)
			return -1;
	}
	vector_push(&input->bytes, '\n');
	if (read_whole_lines(reader, input, err) < 0)
		return -1;
	if (!reader->stack_lines)
		return error_set(err, ENODATA,
				 "it holds no stacks: check that whatever wrote it succeeded");
	if (reader->lines_with_two_numbers == reader->stack_lines)
		return error_set(
			err, EBADMSG,
			"every line ends in two numbers, as a diff's lines do: give the profiles that were compared");
	return 0;
}

static void memo_deinit(struct memo *memo)
{
	intern_deinit(&memo->texts);
	vector_deinit(&memo->ids);
}

int read_folded(struct input *input, bool weights_are_counts, struct profile **ret,
		struct error *err)
{
	auto_free(profile_builder) struct profile_builder *builder = profile_builder_new();
	struct folded_reader reader = {
		.builder = builder,
		.info = { .name = "folded",
			  .requested = "folded",
			  .unit = "count",
			  .has_stacks = true,
			  .counts_unknown = !weights_are_counts },
	};

	profile_builder_event(builder, &reader.info);

	int rc = read_all_lines(&reader, input, err);

	memo_deinit(&reader.tasks);
	memo_deinit(&reader.frames);
	vector_deinit(&reader.names);
	vector_deinit(&reader.stack);
	if (rc < 0)
		return -1;
	profile_builder_update_event(builder, 0, &reader.info);
	*ret = profile_builder_finish(take(builder));
	return 0;
}
