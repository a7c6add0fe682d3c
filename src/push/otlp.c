#include "push/otlp.h"

#include <string.h>
#include <zlib.h>

#include "base/alloc.h"
#include "profile/otlp.h"

#define GZIP_WINDOW (MAX_WBITS + 16)

static void set_gzipped_body(struct request *request, const packed_message *plain)
{
	z_stream gzip = { .next_in = plain->items, .avail_in = plain->size };

	if (deflateInit2(&gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		must_have(NULL);
	gzip.avail_out = deflateBound(&gzip, plain->size);
	request->body = xmalloc(gzip.avail_out);
	gzip.next_out = (uint8_t *)request->body;
	deflate(&gzip, Z_FINISH);
	request->size = gzip.total_out;
	deflateEnd(&gzip);
}

void otlp_request_encode(struct request *request, const struct profile *window,
			 const struct profile_event *part, const push_labels *labels)
{
	auto_vector VECTOR(struct profile_label) attributes = { 0 };

	vector_for_each(label, labels) {
		const char *key = !strcmp(label->name, "service_name") ? OTLP_SERVICE_KEY
				  : !strcmp(label->name, "hostname")   ? OTLP_HOST_KEY
								       : label->name;

		vector_push(&attributes, (struct profile_label){ key, .text = label->value });
	}

	auto_vector packed_message plain =
		otlp_encode(window, part, 1, attributes.items, attributes.size);

	request->plain_bytes = plain.size;
	set_gzipped_body(request, &plain);
}

enum verdict otlp_verdict(long status)
{
	if (status / 100 == 2)
		return VERDICT_ACCEPTED;
	if (status == 429 || (status >= 502 && status <= 504))
		return VERDICT_UNAVAILABLE;
	return status == 413 ? VERDICT_TOO_LARGE : VERDICT_REJECTED;
}

char *otlp_message(long status, const char *body, size_t size, bool *has_rejected)
{
	char *text = NULL;

	if (status / 100 == 2) {
		Otlp__Response *response =
			otlp__response__unpack(NULL, size, (const uint8_t *)body);
		const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;

		*has_rejected = partial && partial->rejected_profiles > 0;
		text = xstrdup(partial ? partial->error_message : "");
		otlp__response__free_unpacked(response, NULL);
	} else {
		Otlp__Status *failure = otlp__status__unpack(NULL, size, (const uint8_t *)body);

		text = failure ? xstrdup(failure->message) : NULL;
		otlp__status__free_unpacked(failure, NULL);
	}
	return text;
}
