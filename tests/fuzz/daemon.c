/* What the daemon is given, in files and from the network. No socket is opened. */
#include <ctype.h>
#include <endian.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "push/headers.h"
#include "push/labels.h"
#include "serve/address.h"
#include "serve/bars_json.h"
#include "serve/exposition.h"
#include "serve/token.h"
#include "targets.h"

bool fuzz_push_headers(const uint8_t *data, size_t size)
{
	auto_close int fd = file_of(data, size);
	auto_mem char *path = xasprintf("/proc/self/fd/%d", fd), *echo = text_of(data, size);
	header_list headers = { 0 };
	struct error err;

	if (headers_read(path, &headers, &err) < 0)
		return false;
	vector_for_each(header, &headers) {
		for (const char *at = *header; *at; at++)
			assert(isascii(*at) && isprint(*at));
	}
	headers_conceal(&headers, echo);
	headers_clear(&headers);
	return true;
}

/* A label on each line. */
bool fuzz_push_labels(const uint8_t *data, size_t size)
{
	auto_mem char *text = text_of(data, size);
	push_labels labels = { 0 };
	bool accepted = true;
	struct error err;

	for (char *rest = text; rest;)
		accepted &= labels_add(&labels, strsep(&rest, "\n"), &err) == 0;
	labels_add_defaults(&labels, "bpfprof");
	labels_clear(&labels);
	return accepted;
}

/* As the value of --listen, and as a Host header. */
bool fuzz_address(const uint8_t *data, size_t size)
{
	auto_mem char *text = text_of(data, size);
	enum host_kind kind = host_kind(text);
	union address address;
	struct error err;

	if (address_parse(text, &address, &err) < 0)
		return kind != HOST_MALFORMED;
	assert(host_kind(address_text(&address).text) ==
	       (address_is_loopback(&address) ? HOST_LOOPBACK : HOST_OTHER));
	return true;
}

bool fuzz_token(const uint8_t *data, size_t size)
{
	auto_close int fd = file_of(data, size);
	auto_mem char *path = xasprintf("/proc/self/fd/%d", fd);
	struct token token;
	struct error err;

	fchmod(fd, 0600);
	if (token_read(path, &token, &err) < 0)
		return false;

	auto_mem char *text = xstrndup(token.text, token.length), *longer = xasprintf("%sx", text);

	assert(token_matches(&token, text));
	assert(!token_matches(&token, text + 1) && !token_matches(&token, longer));
	return true;
}

bool fuzz_metric_label(const uint8_t *data, size_t size)
{
	auto_mem char *value = text_of(data, size), *labels = labels_text("a", value, NULL);
	auto_mem char *printable = text_printable(labels);
	const char *at = labels + strlen("a=\"");

	while (*at != '"')
		at += *at == '\\' ? 2 : 1;
	assert(!at[1] && !strcmp(labels, printable));
	return true;
}

/* It gets the checksum that it needs. */
bool fuzz_activity(const uint8_t *data, size_t size)
{
	auto_free(activity_builder) struct activity_builder *builder = activity_builder_new();
	struct bars bars = { .span = ALL_TIME, .filters.labels = { "unit!=a" } };
	uint32_t checksum = htole32(crc32_z(0, data, size));
	json_auto_t *answer = json_object();
	auto_vector byte_list bytes = { 0 };

	vector_resize(&bytes, size + sizeof(checksum));
	memcpy(mempcpy(bytes.items, data, size), &checksum, sizeof(checksum));

	auto_activity Digest__Activity *activity = activity_unpack(&bytes);

	if (!activity)
		return false;
	bars_init(&bars, (struct span){ 0, 60 * NS_PER_SECOND });
	bars_add(&bars, activity);
	bars_put_json(answer, &bars);
	bars_deinit(&bars);
	activity_add(builder, activity);
	activity_pack(builder, &bytes);

	auto_activity Digest__Activity *again = activity_unpack(&bytes);

	assert(again && again->n_bars == activity->n_bars);
	return true;
}
