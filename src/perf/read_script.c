/*
 * The text of `perf script`. A sample is a heading, with its one frame or with a line for each:
 *
 *   app 7/7 [000] 100.001000: 1000000 cpu-clock:
 *           118a work+0x1a (/bin/app)
 */
#include <ctype.h>
#include <errno.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/intern.h"
#include "base/text.h"
#include "perf/read.h"
#include "perf/timed_samples.h"
#include "profile/readers.h"

#define MAX_SCRIPT_EVENTS 4096
#define MAX_DIGITS 18
#define INLINED "inlined"

struct heading {
	struct text_span comm, event, rest;
	int32_t pid, tid, cpu;
	uint64_t time_ns, period;
};

struct script_frame {
	uint64_t address;
	struct text_span symbol, file;
};

struct script_reader {
	struct timed_samples samples;
	struct intern events;
	struct intern frame_texts;
	VECTOR(uint32_t) frame_ids; /* of `frame_texts` */

	/* The sample in hand. */
	bool is_open;
	uint32_t event, labels;
	uint64_t time_ns, period;
	bool has_heading_frame;
	VECTOR(uint32_t) stack;
	size_t depth;
	VECTOR(struct profile_line) inlined; /* they wait for the frame that holds them */
	uint64_t inlined_address;
};

static struct text_span take_word(struct text_span *text)
{
	*text = span_trimmed(*text);

	struct text_span word = { text->start, text->start };

	while (word.end < text->end && !is_blank(*word.end))
		word.end++;
	text->start = word.end;
	return word;
}

static bool parse_number(struct text_span word, uint64_t *number)
{
	*number = 0;
	for (const char *at = word.start; at < word.end; at++) {
		if (*at < '0' || *at > '9')
			return false;
		*number = 10 * *number + (*at - '0');
	}
	return span_length(word) && span_length(word) <= MAX_DIGITS;
}

static bool parse_id(struct text_span word, int32_t *id)
{
	uint64_t number;
	bool is_number = parse_number(word, &number) && number <= INT32_MAX;

	*id = is_number ? (int32_t)number : TASK_UNKNOWN;
	return is_number || span_equals(word, "-1");
}

static bool parse_time(struct text_span word, uint64_t *time_ns)
{
	const char *point = memchr(word.start, '.', span_length(word));
	uint64_t seconds, fraction;

	if (!point || word.end[-1] != ':' || word.end - point > 11 ||
	    !parse_number((struct text_span){ word.start, point }, &seconds) ||
	    !parse_number((struct text_span){ point + 1, word.end - 1 }, &fraction))
		return false;
	for (ptrdiff_t digits = word.end - point - 2; digits < 9; digits++)
		fraction *= 10;
	*time_ns = seconds * NS_PER_SECOND + fraction;
	return true;
}

/* From the right, since a command may hold spaces and digits. */
static bool parse_task(struct text_span text, struct heading *heading)
{
	struct text_span word = span_take_last_word(&text);

	heading->pid = heading->cpu = TASK_UNKNOWN;
	if (span_length(word) > 2 && *word.start == '[' && word.end[-1] == ']' &&
	    parse_id((struct text_span){ word.start + 1, word.end - 1 }, &heading->cpu))
		word = span_take_last_word(&text);

	const char *slash = memchr(word.start, '/', span_length(word));

	heading->comm = text;
	return (!slash || parse_id((struct text_span){ word.start, slash }, &heading->pid)) &&
	       parse_id((struct text_span){ slash ? slash + 1 : word.start, word.end },
			&heading->tid);
}

static bool parse_heading(struct text_span line, struct heading *heading)
{
	struct text_span word, rest = line;

	do
		word = take_word(&rest);
	while (span_length(word) &&
	       !(parse_time(word, &heading->time_ns) &&
		 parse_task(span_trimmed((struct text_span){ line.start, word.start }), heading)));
	if (!span_length(word))
		return false;
	heading->rest = rest;
	word = take_word(&rest);
	if (parse_number(word, &heading->period)) {
		heading->rest = rest;
		word = take_word(&rest);
	} else {
		heading->period = 1;
	}
	heading->event = (struct text_span){ word.start, word.start };
	if (span_length(word) > 1 && word.end[-1] == ':') {
		heading->event.end = word.end - 1;
		heading->rest = rest;
	}
	return true;
}

/* The parenthesis that matches the last, since a path may end in " (deleted)". */
static const char *start_of_file(struct text_span text)
{
	size_t depth = 0;

	for (const char *at = text.end;
	     span_length(text) && text.end[-1] == ')' && at-- > text.start;) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return at == text.start || is_blank(at[-1]) ? at : NULL;
	}
	return NULL;
}

static bool parse_frame(struct text_span line, struct script_frame *frame)
{
	struct text_span word = take_word(&line);
	char digits[17] = "", *rest;

	if (!span_length(word) || span_length(word) >= sizeof(digits) ||
	    !isxdigit((unsigned char)*word.start))
		return false;
	memcpy(digits, word.start, span_length(word));
	frame->address = strtoull(digits, &rest, 16);

	const char *file = start_of_file(line);

	frame->file = file ? (struct text_span){ file + 1, line.end - 1 }
			   : (struct text_span){ line.end, line.end };
	frame->symbol = span_trimmed((struct text_span){ line.start, file ?: line.end });

	const char *plus = memrchr(frame->symbol.start, '+', span_length(frame->symbol));

	if (plus && frame->symbol.end - plus > 3 && !memcmp(plus, "+0x", 3))
		frame->symbol.end = plus;
	return !*rest;
}

static char *text_of(struct text_span span)
{
	return xstrndup(span.start, span_length(span));
}

static struct profile_line line_of(struct profile_builder *builder, struct text_span symbol)
{
	auto_mem char *name = text_of(symbol);

	return (struct profile_line){ .function = profile_builder_function(
					      builder, &(struct profile_function){
							       .name = name, .raw_name = name }) };
}

static uint32_t build_frame(struct script_reader *reader, const struct script_frame *frame)
{
	struct profile_builder *builder = reader->samples.builder;
	auto_mem char *path = text_of(frame->file);
	struct profile_mapping mapping = { .path = path };
	bool is_named = span_length(frame->symbol) && !span_equals(frame->symbol, "[unknown]");

	if (starts_with(path, "[kernel") ||
	    (frame->address >> 63 && strcmp(path, "[unknown]") != 0))
		mapping.kind = CODE_KERNEL;
	else if (starts_with(path, "/tmp/perf-"))
		mapping = (struct profile_mapping){ .path = "[jit]", .kind = CODE_JIT };
	if (!is_named && (!*path || !strcmp(path, "[unknown]")))
		return profile_builder_plain_frame(
			builder, &(struct profile_mapping){ .path = "[unknown]" }, 0, "[unknown]");
	if (!is_named)
		return profile_builder_plain_frame(builder, &mapping, frame->address, NULL);
	vector_push(&reader->inlined, line_of(builder, frame->symbol));
	return profile_builder_frame(
		builder,
		&(struct profile_frame){ .address = frame->address,
					 .mapping = profile_builder_mapping(builder, &mapping),
					 .line_count = reader->inlined.size,
					 .lines = reader->inlined.items });
}

/* perf calls a function inlined also where only its name in DWARF differs from its symbol's. */
static void end_inlined(struct script_reader *reader)
{
	struct profile_builder *builder = reader->samples.builder;

	if (reader->inlined.size)
		vector_push(&reader->stack,
			    profile_builder_frame(
				    builder,
				    &(struct profile_frame){
					    .address = reader->inlined_address,
					    .mapping = profile_builder_mapping(
						    builder, &(struct profile_mapping){ 0 }),
					    .line_count = take_leaving(reader->inlined.size, 0),
					    .lines = reader->inlined.items }));
}

static void add_frame(struct script_reader *reader, struct text_span text,
		      const struct script_frame *frame)
{
	if (take_leaving(reader->has_heading_frame, false))
		reader->stack.size = 0;
	if (reader->inlined_address != frame->address)
		end_inlined(reader);
	if (span_equals(frame->file, INLINED)) {
		reader->inlined_address = frame->address;
		vector_push(&reader->inlined, line_of(reader->samples.builder, frame->symbol));
	} else if (reader->inlined.size) {
		vector_push(&reader->stack, build_frame(reader, frame));
		reader->inlined.size = 0;
	} else {
		uint32_t id = intern_add(&reader->frame_texts, text.start, span_length(text));

		if (id == reader->frame_ids.size)
			vector_push(&reader->frame_ids, build_frame(reader, frame));
		vector_push(&reader->stack, reader->frame_ids.items[id]);
		reader->inlined.size = 0;
	}
}

static int close_sample(struct script_reader *reader, struct error *err)
{
	if (!take_leaving(reader->is_open, false))
		return 0;
	end_inlined(reader);
	if (!reader->stack.size)
		vector_push(&reader->stack,
			    build_frame(reader, &(struct script_frame){ .symbol = { "", "" },
									.file = { "", "" } }));
	reader->samples.events.items[reader->event].info.has_stacks |= reader->stack.size > 1;

	uint32_t stack = profile_builder_stack(reader->samples.builder, reader->stack.items,
					       take_leaving(reader->stack.size, 0));

	return timed_samples_add(
		&reader->samples, reader->event,
		(struct profile_sample){ reader->labels, stack, .weight = reader->period },
		reader->time_ns, err);
}

static int open_sample(struct script_reader *reader, const struct heading *heading,
		       struct error *err)
{
	auto_mem char *comm = text_of(heading->comm);
	auto_mem char *event = text_of(heading->event);
	struct script_frame frame;

	/* Those that --show-mmap-events and its like add. */
	if (starts_with(event, "PERF_RECORD_") ||
	    (!*event &&
	     memmem(heading->rest.start, span_length(heading->rest), "PERF_RECORD_", 12)))
		return 0;
	reader->event = intern_add_string(&reader->events, event);
	if (reader->event == MAX_SCRIPT_EVENTS)
		return error_set(err, EFBIG, "it has more than the limit of %d events",
				 MAX_SCRIPT_EVENTS);
	if (reader->event == reader->samples.events.size)
		timed_samples_event(&reader->samples, *event ? event : "samples");
	reader->labels = profile_builder_task(
		reader->samples.builder,
		&(struct profile_task){ heading->pid, heading->tid, heading->cpu, .comm = comm });
	reader->time_ns = heading->time_ns;
	reader->period = heading->period;
	reader->depth = 0;
	reader->is_open = true;
	reader->has_heading_frame = false;
	if (parse_frame(heading->rest, &frame) && span_length(frame.file)) {
		add_frame(reader, span_trimmed(heading->rest), &frame);
		reader->has_heading_frame = true;
	}
	return 0;
}

static int read_line(void *context, struct text_span line, size_t number, struct error *err)
{
	struct script_reader *reader = context;
	struct text_span text = span_trimmed(line);
	struct script_frame frame;
	struct heading heading;

	if (!span_length(text))
		return 0;
	/* A command may look like an address, but only frames are indented with a tab. */
	if (*line.start != '\t' && parse_heading(text, &heading))
		return close_sample(reader, err) ?: open_sample(reader, &heading, err);
	if (reader->is_open && parse_frame(text, &frame)) {
		if (++reader->depth > MAX_SAVED_DEPTH)
			return error_set(err, EFBIG,
					 "at line %zu a stack passes the limit of %d frames",
					 number, MAX_SAVED_DEPTH);
		add_frame(reader, text, &frame);
		return 0;
	}
	if (parse_heading(text, &heading))
		return close_sample(reader, err) ?: open_sample(reader, &heading, err);
	/* Comments, and source lines under their frames. */
	if (*text.start == '#' || is_blank(*line.start))
		return 0;
	return error_set(
		err, EBADMSG,
		"line %zu is neither a sample nor a frame of 'perf script': run that with its default fields, or give the perf.data file itself",
		number);
}

bool is_perf_script(const struct input *input)
{
	const char *end = input->bytes.items + input->bytes.size;
	struct heading heading = { .comm = { end, end } };

	for (const char *start = input->bytes.items, *stop; start < end; start = stop + 1) {
		for (stop = start; stop < end && *stop != '\n' && *stop != '\r';)
			stop++;

		struct text_span line =
			span_trimmed(span_without_mark((struct text_span){ start, stop }));

		if (span_length(line) && *line.start != '#')
			return parse_heading(line, &heading) &&
			       !memchr(heading.comm.start, ';', span_length(heading.comm));
	}
	return false;
}

int read_perf_script(struct input *input, struct profile **ret, struct error *err)
{
	struct script_reader reader = { .samples.builder = profile_builder_new() };

	input->is_unlimited = true;

	int result = input_read_lines(input, read_line, &reader, err) ?: close_sample(&reader, err);

	if (!result && !reader.samples.count)
		result = error_set(err, ENODATA,
				   "it holds no samples: check that perf recorded some");
	if (!result)
		*ret = timed_samples_finish(&reader.samples, 0);
	timed_samples_deinit(&reader.samples);
	intern_deinit(&reader.events);
	intern_deinit(&reader.frame_texts);
	vector_deinit(&reader.frame_ids);
	vector_deinit(&reader.stack);
	vector_deinit(&reader.inlined);
	return result;
}
