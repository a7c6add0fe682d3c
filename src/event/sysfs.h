/* The kernel's small text files. Paths are relative to `directory`, as in openat(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

typedef VECTOR(char *) name_list;

void name_list_deinit(name_list *names);
#define auto_names __attribute__((cleanup(name_list_deinit)))

/* The first line, or NULL with errno set. The caller frees it. */
char *sysfs_line(int directory, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* A directory's entries, sorted. There are none if it cannot be read. */
name_list sysfs_entries(int directory, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Decimal, or hexadecimal after 0x. */
bool sysfs_number(const char *text, uint64_t *value);
/* Hexadecimal, with or without 0x. */
bool sysfs_hexadecimal(const char *text, uint64_t *value);
