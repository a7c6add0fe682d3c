#include "event/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/parse.h"

/* No attribute is longer than a small page. */
#define LONGEST_LINE 4096

void name_list_deinit(name_list *names)
{
	vector_for_each(name, names)
		free(*name);
	vector_deinit(names);
}

char *sysfs_line(int directory, const char *format, ...)
{
	char path[PATH_MAX], line[LONGEST_LINE];
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);

	auto_close int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, line, sizeof(line) - 1);

	if (size < 0)
		return NULL;
	line[size] = '\0';
	return xstrndup(line, strcspn(line, "\n"));
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

name_list sysfs_entries(int directory, const char *format, ...)
{
	auto_mem struct dirent **entries = NULL;
	name_list names = { 0 };
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);

	int count = scandirat(directory, path, &entries, is_visible, versionsort);

	for (int i = 0; i < count; i++) {
		vector_push(&names, xstrdup(entries[i]->d_name));
		free(entries[i]);
	}
	return names;
}

bool sysfs_hexadecimal(const char *text, uint64_t *value)
{
	if (!strncasecmp(text, "0x", 2))
		text += 2;
	if (!*text || text[strspn(text, "0123456789abcdefABCDEF")])
		return false;
	errno = 0;
	*value = strtoull(text, NULL, 16);
	return !errno;
}

bool sysfs_number(const char *text, uint64_t *value)
{
	return strncasecmp(text, "0x", 2) ? parse_unsigned(text, value)
					  : sysfs_hexadecimal(text, value);
}
