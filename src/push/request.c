#include "push/request.h"

#include <endian.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <sys/param.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/clock.h"
#include "profile/save.h"
#include "push/otlp.h"

#define MAX_ENTRIES 16000

struct gzipped {
	char *bytes;
	size_t size;
};

static struct gzipped encode(const struct profile *window, const struct position *from,
			     const struct profile_event *part)
{
	struct profile dated = *window;
	struct gzipped result;
	FILE *out = must_have(open_memstream(&result.bytes, &result.size));

	/* The server takes a series' profiles of one millisecond for replicas, and shows only one.
	 */
	dated.start_time_ns += from->part * NS_PER_MS;
	profile_write_pprof(&dated, part, out);
	if (ferror(out) | fclose(out))
		must_have(NULL);
	return result;
}

/* Gzip ends with it. */
static size_t plain_size(struct gzipped gzipped)
{
	uint32_t size;

	memcpy(&size, gzipped.bytes + gzipped.size - sizeof(size), sizeof(size));
	return le32toh(size);
}

/* From the content, so a request that is sent again has the same. */
static char *uuid_of(struct gzipped gzipped)
{
	XXH128_hash_t hash = XXH3_128bits(gzipped.bytes, gzipped.size);

	return xasprintf("%08" PRIx64 "-%04" PRIx64 "-8%03" PRIx64 "-8%03" PRIx64 "-%012" PRIx64,
			 hash.high64 >> 32, hash.high64 >> 16 & 0xffff, hash.high64 & 0xfff,
			 hash.low64 >> 52, hash.low64 << 16 >> 16);
}

static void add_label(json_t *list, const char *name, const char *value)
{
	json_array_append_new(list, must_have(json_pack("{ssss}", "name", name, "value", value)));
}

static char *wrap(struct gzipped gzipped, const char *type, const char *event_name,
		  const push_labels *labels)
{
	auto_mem char *id = uuid_of(gzipped);
	auto_mem char *profile = base64(gzipped.bytes, gzipped.size);
	json_t *list = must_have(json_array());

	add_label(list, "__name__", strcmp(type, "cpu") ? type : "process_cpu");
	add_label(list, "event", event_name);
	vector_for_each(label, labels)
		add_label(list, label->name, label->value);

	json_auto_t *body = must_have(json_pack("{s[{sos[{ssss}]}]}", "series", "labels", list,
						"samples", "ID", id, "rawProfile", profile));

	return must_have(json_dumps(body, JSON_COMPACT));
}

static void encode_request(struct request *request, const struct profile *window,
			   const struct position *from, const struct push_options *options)
{
	struct profile_event part = window->events[from->event];

	if (from->entry + request->entries < part.sample_count)
		part.loss_count = 0;
	if (request->entries)
		part.samples += from->entry;
	part.sample_count = request->entries;
	part.slice_count = 0;
	if (options->format == PUSH_OTLP) {
		otlp_request_encode(request, window, &part, &options->labels);
		return;
	}

	auto_mem char *type = pprof_server_type(&part.info.desc);
	struct gzipped gzipped = encode(window, from, &part);

	request->plain_bytes = plain_size(gzipped);
	request->body = wrap(gzipped, type, part.info.name, &options->labels);
	request->size = strlen(request->body);
	free(gzipped.bytes);
}

struct request request_make(const struct profile *window, const struct position *from,
			    const struct push_options *options, size_t max_bytes)
{
	const struct profile_event *event = &window->events[from->event];
	struct request request = { .entries = MIN(event->sample_count - from->entry,
						  MAX_ENTRIES - event->loss_count) };

	encode_request(&request, window, from, options);
	while (request.plain_bytes > max_bytes && request.entries > 1) {
		/* Fewer samples share less of their code, so aim below the proportion. */
		request.entries = request.entries * max_bytes / request.plain_bytes * 3 / 4 ?: 1;
		free(request.body);
		encode_request(&request, window, from, options);
	}
	for (size_t i = 0; i < request.entries; i++)
		request.samples += event->samples[from->entry + i].count;
	return request;
}
