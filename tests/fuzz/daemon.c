/* What the daemon is given, in files and from the network. No socket is opened. */
#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "push/headers.h"
#include "push/labels.h"
#include "serve/address.h"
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
