#include "published/process_context.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/text.h"

#define SIGNATURE "OTEL_CTX"
#define VERSION 2
#define MAX_PAYLOAD_BYTES (256 << 10)
#define MAX_KEYS 256
#define MAX_TEXT_BYTES 255

enum wire_type {
	WIRE_VARINT,
	WIRE_64_BITS,
	WIRE_BYTES,
	WIRE_32_BITS = 5,
};

/* The fields of ProcessContext, Resource, KeyValue, AnyValue and ArrayValue. */
enum {
	CONTEXT_RESOURCE = 1,
	CONTEXT_ATTRIBUTES = 2,
	RESOURCE_ATTRIBUTES = 1,
	ATTRIBUTE_KEY = 1,
	ATTRIBUTE_VALUE = 2,
	VALUE_STRING = 1,
	VALUE_ARRAY = 5,
	ARRAY_VALUES = 1,
};

struct context_header {
	char signature[8];
	uint32_t version, payload_size;
	uint64_t published_ns, payload;
};

bool is_process_context_mapping(const char *name)
{
	return starts_with(name, "/memfd:" SIGNATURE) ||
	       starts_with(name, "[anon:" SIGNATURE "]") ||
	       starts_with(name, "[anon_shmem:" SIGNATURE "]");
}

/* Moves past the next field of that number which holds bytes, and points `found` at them. */
static bool next_field(struct cursor *message, uint64_t number, struct cursor *found)
{
	while (message->next < message->end && !message->failed) {
		uint64_t tag = cursor_leb128(message), type = tag & 7;
		uint64_t size = type == WIRE_64_BITS   ? 8
				: type == WIRE_32_BITS ? 4
						       : cursor_leb128(message);
		const uint8_t *start = message->next;

		if (type != WIRE_VARINT && cursor_skip(message, size) &&
		    tag == (number << 3 | WIRE_BYTES)) {
			*found = (struct cursor){ start, message->next, false };
			return true;
		}
	}
	return false;
}

/* Empty if there is none. */
static struct cursor first_field(struct cursor message, uint64_t number)
{
	struct cursor found = { message.end, message.end, false };

	next_field(&message, number, &found);
	return found;
}

static char *text_of(struct cursor message, uint64_t number)
{
	struct cursor text = first_field(message, number);

	return xstrndup((const char *)text.next, MIN(text.end - text.next, MAX_TEXT_BYTES));
}

static void read_attributes(struct process_context *context, struct cursor message, uint64_t number)
{
	for (struct cursor attribute, item; next_field(&message, number, &attribute);) {
		auto_mem char *key = text_of(attribute, ATTRIBUTE_KEY);
		struct cursor value = first_field(attribute, ATTRIBUTE_VALUE);
		auto_mem char *text = text_of(value, VALUE_STRING);

		if (!strcmp(key, "service.name") && !context->service) {
			context->service = take(text);
		} else if (!strcmp(key, "threadlocal.schema_version")) {
			context->has_threads =
				!strcmp(text, "tlsdesc_v1_dev") || !strcmp(text, "tls_v1");
		} else if (!strcmp(key, "threadlocal.attribute_key_map") && !context->keys.size) {
			value = first_field(value, VALUE_ARRAY);
			while (context->keys.size < MAX_KEYS &&
			       next_field(&value, ARRAY_VALUES, &item))
				vector_push(&context->keys, text_of(item, VALUE_STRING));
		}
	}
}

struct process_context *process_context_parse(const uint8_t *bytes, size_t size)
{
	struct process_context *context = xcalloc(1, sizeof(*context));
	const struct cursor message = { bytes, bytes + size, false };

	read_attributes(context, first_field(message, CONTEXT_RESOURCE), RESOURCE_ATTRIBUTES);
	read_attributes(context, message, CONTEXT_ATTRIBUTES);
	return context;
}

struct process_context *process_context_read(int memory_fd, uint64_t address, uint64_t known_ns)
{
	struct context_header header, again;

	if (pread(memory_fd, &header, sizeof(header), address) != sizeof(header) ||
	    memcmp(header.signature, SIGNATURE, sizeof(header.signature)) != 0 ||
	    header.version != VERSION || !header.published_ns || header.published_ns == known_ns ||
	    header.payload_size > MAX_PAYLOAD_BYTES)
		return NULL;

	auto_mem uint8_t *payload = xmalloc(header.payload_size);

	if (pread(memory_fd, payload, header.payload_size, header.payload) != header.payload_size ||
	    pread(memory_fd, &again, sizeof(again), address) != sizeof(again) ||
	    memcmp(&header, &again, sizeof(header)) != 0)
		return NULL;

	struct process_context *context = process_context_parse(payload, header.payload_size);

	context->published_ns = header.published_ns;
	return context;
}

void process_context_free(struct process_context *context)
{
	if (!context)
		return;
	vector_for_each(key, &context->keys)
		free(*key);
	vector_deinit(&context->keys);
	free(context->service);
	free(context);
}
