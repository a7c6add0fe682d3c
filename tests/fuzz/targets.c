#include "targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

#define LIST_TARGET(name) { #name, fuzz_##name },

static const struct {
	const char *name;
	fuzz_target *run;
} targets[] = { FUZZ_TARGETS(LIST_TARGET) };

fuzz_target *target_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		if (name && !strcmp(name, targets[i].name))
			return targets[i].run;
	}
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		puts(targets[i].name);
	fflush(stdout);
	_exit(2);
}

int file_of(const void *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return fd;
}

char *text_of(const uint8_t *data, size_t size)
{
	return xstrndup((const char *)data, size);
}

bool has_text(const char *text)
{
	volatile size_t length = strlen(text);

	return length;
}
