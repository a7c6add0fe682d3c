#include "push/headers.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
/* Shorter words, such as the tenant "1", would blot out half of any message. */
#define MIN_SECRET_LENGTH 4

void headers_clear(header_list *headers)
{
	vector_for_each(header, headers)
		free(*header);
	vector_deinit(headers);
}

static int read_text(const char *path, char **ret, struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	auto_mem char *text = xcalloc(MAX_HEADER_BYTES + 2, 1);
	struct stat status;

	if (fd < 0 && strchr(path, ':'))
		return error_from_errno(
			err, "--push-headers takes the name of a file with headers, and cannot "
			     "open what it was given");
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_from_errno(err, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return error_set(err, EINVAL, "%s is not a regular file: save the headers in one",
				 path);

	ssize_t size = read(fd, text, MAX_HEADER_BYTES + 1);

	if (size < 0)
		return error_from_errno(err, "cannot read %s", path);
	if (size > MAX_HEADER_BYTES)
		return error_set(err, EFBIG, "%s is longer than the limit of %d KiB for headers",
				 path, MAX_HEADER_BYTES >> 10);
	if (memchr(text, 0, size))
		return error_set(err, EILSEQ, "%s is not UTF-8 text: save it as UTF-8, not UTF-16",
				 path);
	*ret = take(text);
	return 0;
}

/* Byte order marks, and the no-break and zero-width spaces that come along from a web page. */
static void blank_invisibles(char *text)
{
	static const char *const invisibles[] = { "\ufeff", "\u00a0", "\u200b", "\t" };

	for (size_t i = 0; i < ARRAY_SIZE(invisibles); i++) {
		for (char *at = text; (at = strstr(at, invisibles[i]));)
			memset(at, ' ', strlen(invisibles[i]));
	}
}

/* Also makes each run of spaces one. */
static char *trimmed(char *text)
{
	char *end = text;

	for (const char *at = text; *at; at++) {
		if (*at != ' ' || (end > text && at[1] && at[1] != ' '))
			*end++ = *at;
	}
	*end = '\0';
	return text;
}

static char *unquoted(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || (*text != '"' && *text != '\'') ||
	    strchr(text + 1, *text) != text + length - 1)
		return text;
	text[length - 1] = '\0';
	return trimmed(text + 1);
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_header(header_list *headers, char *line)
{
	char *name = trimmed(strsep(&line, ":"));
	char *value = line ? unquoted(trimmed(line)) : NULL;
	size_t length = strlen(name);

	if (!value || !length || name[strspn(name, NAME_CHARACTERS)])
		return "write each header on one line as 'Name: value', such as "
		       "'Authorization: Bearer TOKEN'";
	if (!*value)
		return "the header has no value: write it after the colon, on the same line";
	for (const char *at = value; *at; at++) {
		if (!isascii(*at) || iscntrl(*at))
			return "the value has a character that is not printable ASCII: type it again";
	}
	if (!strncasecmp(name, "Content-", strlen("Content-")) ||
	    !strcasecmp(name, "Transfer-Encoding"))
		return "bpfprof describes the body itself: remove this header";
	vector_for_each(earlier, headers) {
		if (!strncasecmp(*earlier, name, length) && (*earlier)[length] == ':')
			return "an earlier line has this header too: keep one of them";
	}
	vector_push(headers, xasprintf("%s: %s", name, value));
	return NULL;
}

static char *next_line(char **rest)
{
	char *end = strpbrk(*rest, "\r\n");
	bool crlf = end && !strncmp(end, "\r\n", 2);
	char *line = strsep(rest, "\r\n");

	if (crlf)
		++*rest;
	return line;
}

int headers_read(const char *path, header_list *headers, struct error *err)
{
	__attribute__((cleanup(headers_clear))) header_list found = { 0 };
	auto_mem char *text = NULL;

	if (read_text(path, &text, err) < 0)
		return -1;
	blank_invisibles(text);

	char *rest = text;

	for (int number = 1; rest; number++) {
		char *line = unquoted(trimmed(next_line(&rest)));
		const char *fault = *line && *line != '#' ? add_header(&found, line) : NULL;

		if (fault)
			return error_set(err, EINVAL, "%s:%d: %s", path, number, fault);
	}
	if (!found.size)
		return error_set(err, ENODATA,
				 "%s holds no header: write lines such as 'X-Scope-OrgID: TENANT'",
				 path);
	headers_clear(headers);
	*headers = take_leaving(found, (header_list){ 0 });
	return 0;
}

void headers_conceal(const header_list *headers, char *text)
{
	vector_for_each(header, headers) {
		auto_mem char *copy = xstrdup(*header);
		char *rest = strchr(copy, ':') + 1;

		while (rest) {
			const char *word = strsep(&rest, " ;,=\"");
			size_t length = strlen(word);

			for (char *at = text;
			     length >= MIN_SECRET_LENGTH && (at = strstr(at, word)); at += length)
				memset(at, '*', length);
		}
	}
}
