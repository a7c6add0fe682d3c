#include "perf/sample.h"

#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
/* In the tail of other records. */
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define AFTER_TIME (PERF_SAMPLE_ID | AFTER_ID)

#define FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define FORMAT_LOST (1 << 4)
#define BRANCH_HAS_INDEX (1 << 17)
#define BRANCH_HAS_COUNTERS (1 << 19)
#define BRANCH_WORDS 3

static size_t words_of(uint64_t fields)
{
	return __builtin_popcountll(fields);
}

static uint64_t word_at(struct cursor body, size_t index)
{
	cursor_skip(&body, 8 * index);
	return cursor_fixed(&body, 8);
}

static uint64_t word_from_end(struct cursor body, size_t index)
{
	size_t words = (body.end - body.next) / 8;

	return index < words ? word_at(body, words - 1 - index) : 0;
}

/* With several events, the id is in one place for all. */
static int event_of_sample(const struct perf_header *header, struct cursor body)
{
	if (header->events.size <= 1)
		return (int)header->events.size - 1;

	uint64_t type = header->events.items[0].attr.sample_type;

	return perf_header_event_of(
		header,
		word_at(body, type & PERF_SAMPLE_IDENTIFIER ? 0 : words_of(type & BEFORE_ID)));
}

int perf_record_event(const struct perf_header *header, struct cursor body)
{
	if (header->events.size <= 1)
		return (int)header->events.size - 1;

	uint64_t type = header->events.items[0].attr.sample_type;
	uint64_t id =
		word_from_end(body, type & PERF_SAMPLE_IDENTIFIER ? 0 : words_of(type & AFTER_ID));

	return id ? perf_header_event_of(header, id) : 0;
}

uint64_t perf_record_time(const struct perf_header *header, uint32_t type, struct cursor body)
{
	int event = type == PERF_RECORD_SAMPLE ? event_of_sample(header, body)
					       : perf_record_event(header, body);

	if (event < 0)
		return 0;

	const struct perf_event_attr *attr = &header->events.items[event].attr;

	if (!(attr->sample_type & PERF_SAMPLE_TIME))
		return 0;
	if (type == PERF_RECORD_SAMPLE)
		return word_at(body, words_of(attr->sample_type & BEFORE_TIME));
	return attr->sample_id_all ? word_from_end(body, words_of(attr->sample_type & AFTER_TIME))
				   : 0;
}

/* `count` is the file's, so may be anything. */
static struct cursor split_words(struct cursor *body, uint64_t count, size_t words_each)
{
	return cursor_split(body, count > UINT16_MAX ? UINT64_MAX : 8 * count * words_each);
}

static void parse_readings(struct cursor *body, uint64_t format, struct perf_sample *sample)
{
	size_t times = words_of(format & FORMAT_TIMES);
	uint64_t count = 1;

	if (format & PERF_FORMAT_GROUP) {
		count = cursor_fixed(body, 8);
		cursor_skip(body, 8 * times);
		times = 0;
	}
	sample->id_word = format & PERF_FORMAT_ID ? 1 + times : 0;
	sample->reading_words = 1 + times + words_of(format & (PERF_FORMAT_ID | FORMAT_LOST));
	sample->readings = split_words(body, count, sample->reading_words);
}

static void skip_branches(struct cursor *body, uint64_t branch_type)
{
	uint64_t count = cursor_fixed(body, 8);

	cursor_skip(body, branch_type & BRANCH_HAS_INDEX ? 8 : 0);
	split_words(body, count, BRANCH_WORDS + !!(branch_type & BRANCH_HAS_COUNTERS));
}

static void parse_user_state(struct cursor *body, const struct perf_event_attr *attr,
			     struct perf_sample *sample)
{
	uint64_t abi = attr->sample_type & PERF_SAMPLE_REGS_USER ? cursor_fixed(body, 8) : 0;

	sample->is_64_bit = abi == PERF_SAMPLE_REGS_ABI_64;
	sample->registers = split_words(body, abi ? words_of(attr->sample_regs_user) : 0, 1);

	uint64_t size = attr->sample_type & PERF_SAMPLE_STACK_USER ? cursor_fixed(body, 8) : 0;
	struct cursor copied = cursor_split(body, size);

	sample->stack = cursor_split(&copied, size ? cursor_fixed(body, 8) : 0);
	body->failed |= copied.failed;
}

bool perf_sample_parse(const struct perf_header *header, struct cursor body,
		       struct perf_sample *sample)
{
	*sample = (struct perf_sample){ .event = event_of_sample(header, body) };
	if (sample->event < 0)
		return false;

	const struct perf_event_attr *attr = &header->events.items[sample->event].attr;
	uint64_t type = attr->sample_type;

	cursor_skip(&body, 8 * words_of(type & PERF_SAMPLE_IDENTIFIER));
	sample->ip = type & PERF_SAMPLE_IP ? cursor_fixed(&body, 8) : 0;
	sample->pid = type & PERF_SAMPLE_TID ? (int32_t)cursor_fixed(&body, 4) : -1;
	sample->tid = type & PERF_SAMPLE_TID ? (int32_t)cursor_fixed(&body, 4) : -1;
	sample->time = type & PERF_SAMPLE_TIME ? cursor_fixed(&body, 8) : 0;
	cursor_skip(&body, 8 * words_of(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
						PERF_SAMPLE_STREAM_ID)));
	sample->cpu = type & PERF_SAMPLE_CPU ? (int32_t)cursor_fixed(&body, 8) : -1;
	sample->period = type & PERF_SAMPLE_PERIOD ? cursor_fixed(&body, 8)
			 : attr->freq		   ? 1
						   : attr->sample_period;
	if (type & PERF_SAMPLE_READ)
		parse_readings(&body, attr->read_format, sample);
	sample->chain =
		split_words(&body, type & PERF_SAMPLE_CALLCHAIN ? cursor_fixed(&body, 8) : 0, 1);
	cursor_skip(&body, type & PERF_SAMPLE_RAW ? cursor_fixed(&body, 4) : 0);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(&body, attr->branch_sample_type);
	parse_user_state(&body, attr, sample);
	return !body.failed;
}
