/* What the daemon is given, in files and from the network. No socket is opened. */
#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "push/headers.h"
#include "push/labels.h"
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
	labels_add_defaults(&labels);
	labels_clear(&labels);
	return accepted;
}
