#include "perf/records.h"

#include <errno.h>
#include <sys/param.h>
#include <zstd.h>

#include "base/alloc.h"
#include "perf/sample.h"

#define UNPACKED_BLOCK_BYTES (256 << 10)
/* Copies of stacks shrink to about a hundredth. */
#define MAX_EXPANSION 5000
/* Without the marks between rounds, this much is sorted at a time. */
#define MAX_QUEUED_BYTES (256 << 20)

enum own_record {
	RECORD_FIRST_OWN = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED_PADDED = 83,
};

struct queued_record {
	uint64_t time, serial;
	struct perf_event_header header;
	uint8_t *body;
};

struct record_stream {
	struct perf_header *header;
	record_reader *read_record;
	void *context;
	uint64_t to_skip;

	ZSTD_DStream *zstd;
	VECTOR(uint8_t) unpacked;
	uint64_t packed_bytes, unpacked_bytes;

	VECTOR(struct queued_record) queue;
	size_t queued_bytes;
	uint64_t serial, latest_time, last_round_time;
};

static int compare_records(const void *left, const void *right)
{
	const struct queued_record *a = left, *b = right;

	return compare_numbers(a->time, b->time) ?: compare_numbers(a->serial, b->serial);
}

static int deliver_until(struct record_stream *stream, uint64_t time, struct error *err)
{
	struct queued_record *records = stream->queue.items;
	size_t done = 0;
	int result = 0;

	vector_sort(&stream->queue, compare_records);
	for (; !result && done < stream->queue.size && records[done].time <= time; done++) {
		struct queued_record *record = &records[done];
		size_t size = record->header.size - sizeof(record->header);

		result = stream->read_record(
			stream->context, record->header,
			(struct cursor){ record->body, record->body + size, false }, err);
		stream->queued_bytes -= sizeof(*record) + record->header.size;
		free(record->body);
	}
	stream->queue.size -= done;
	if (done)
		memmove(records, records + done, stream->queue.size * sizeof(*records));
	return result;
}

static int enqueue(struct record_stream *stream, struct perf_event_header header,
		   struct cursor body, struct error *err)
{
	size_t size = body.end - body.next;
	uint64_t time = perf_record_time(stream->header, header.type, body);

	/* What perf makes up for tasks that were already running has no time. */
	if (!time || time == UINT64_MAX)
		return stream->read_record(stream->context, header, body, err);
	stream->latest_time = MAX(stream->latest_time, time);
	vector_push(&stream->queue,
		    (struct queued_record){ time, stream->serial++, header,
					    memcpy(xmalloc(size), body.next, size) });
	stream->queued_bytes += sizeof(struct queued_record) + header.size;
	if (stream->queued_bytes < MAX_QUEUED_BYTES)
		return 0;
	vector_sort(&stream->queue, compare_records);
	return deliver_until(stream, stream->queue.items[stream->queue.size / 2].time, err);
}

static int take_records(struct record_stream *stream, struct cursor *bytes, bool is_unpacked,
			struct error *err);

/* All the bodies are one stream, and a record may straddle two. */
static int unpack(struct record_stream *stream, struct cursor body, struct error *err)
{
	ZSTD_inBuffer in = { body.next, body.end - body.next, 0 };

	stream->zstd = stream->zstd ?: must_have(ZSTD_createDStream());
	stream->packed_bytes += in.size;
	for (bool was_full = true; was_full || in.pos < in.size;) {
		vector_reserve(&stream->unpacked, stream->unpacked.size + UNPACKED_BLOCK_BYTES);

		uint8_t *start = stream->unpacked.items;
		ZSTD_outBuffer out = { start + stream->unpacked.size, UNPACKED_BLOCK_BYTES, 0 };

		if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &out, &in)))
			return refuse_perf_data(err, "its records do not unpack");
		was_full = out.pos == out.size;
		stream->unpacked_bytes += out.pos;
		if (stream->unpacked_bytes / MAX_EXPANSION > stream->packed_bytes + UINT16_MAX)
			return error_set(
				err, EFBIG,
				"it unpacks to over %d times its size: unpack it with 'perf inject'",
				MAX_EXPANSION);

		struct cursor bytes = { start, start + stream->unpacked.size + out.pos, false };

		if (take_records(stream, &bytes, true, err) < 0)
			return -1;
		stream->unpacked.size = bytes.end - bytes.next;
		memmove(start, bytes.next, stream->unpacked.size);
	}
	return 0;
}

static int take_record(struct record_stream *stream, struct perf_event_header header,
		       struct cursor body, bool is_unpacked, struct error *err)
{
	if (header.type < RECORD_FIRST_OWN)
		return enqueue(stream, header, body, err);
	if (is_unpacked && header.type != RECORD_FINISHED_ROUND)
		return 0;
	switch (header.type) {
	case RECORD_FINISHED_ROUND:
		/* Every CPU has been read since the round before, so nothing older can come. */
		return deliver_until(
			stream, take_leaving(stream->last_round_time, stream->latest_time), err);
	case RECORD_TRACING_DATA:
		stream->to_skip = cursor_fixed(&body, 4);
		return 0;
	case RECORD_AUXTRACE:
		stream->to_skip = cursor_fixed(&body, 8);
		return 0;
	case RECORD_COMPRESSED:
		return unpack(stream, body, err);
	case RECORD_COMPRESSED_PADDED:
		return unpack(stream, cursor_split(&body, cursor_fixed(&body, 8)), err);
	default:
		return perf_header_add_record(stream->header, header, body, err);
	}
}

/* Leaves `bytes` at the first record that is not whole. */
static int take_records(struct record_stream *stream, struct cursor *bytes, bool is_unpacked,
			struct error *err)
{
	for (struct perf_event_header header;;) {
		size_t skipped =
			is_unpacked ? 0 : MIN(stream->to_skip, (size_t)(bytes->end - bytes->next));

		stream->to_skip -= skipped;
		bytes->next += skipped;
		if ((size_t)(bytes->end - bytes->next) < sizeof(header))
			return 0;
		memcpy(&header, bytes->next, sizeof(header));
		if (header.size < sizeof(header))
			return refuse_perf_data(err, "a record has no size");
		if (header.size > bytes->end - bytes->next)
			return 0;
		bytes->next += sizeof(header);
		if (take_record(stream, header, cursor_split(bytes, header.size - sizeof(header)),
				is_unpacked, err) < 0)
			return -1;
	}
}

static int read_all(struct record_stream *stream, struct input *input, uint64_t left,
		    struct error *err)
{
	bool is_open_ended = left == UINT64_MAX;

	for (int more = 1; more > 0;) {
		const uint8_t *start = (const uint8_t *)(input->bytes.items ?: "");
		struct cursor bytes = { start, start + MIN(input->bytes.size, left), false };

		if (take_records(stream, &bytes, false, err) < 0)
			return -1;
		left -= bytes.next - start;
		input_drop(input, bytes.next - start);
		more = input->bytes.size < left ? input_read_more(input, err) : 0;
		if (more < 0)
			return -1;
	}
	if (!is_open_ended && left)
		return refuse_perf_data(err, "its records end early");
	if (is_open_ended && (input->bytes.size || stream->to_skip))
		note("the perf.data file ends within a record, so later samples are missing");
	return deliver_until(stream, UINT64_MAX, err);
}

int perf_records_read(struct input *input, uint64_t skipped, uint64_t size,
		      struct perf_header *header, record_reader *read_record, void *context,
		      struct error *err)
{
	struct record_stream stream = {
		.header = header, .read_record = read_record, .context = context, .to_skip = skipped
	};
	int result = read_all(&stream, input,
			      size == RECORDS_TO_THE_END ? UINT64_MAX : skipped + size, err);

	vector_for_each(record, &stream.queue)
		free(record->body);
	vector_deinit(&stream.queue);
	vector_deinit(&stream.unpacked);
	ZSTD_freeDStream(stream.zstd);
	return result;
}
