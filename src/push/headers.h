/* The file of --push-headers. Its lines are secrets, so no message quotes them. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define MAX_HEADER_BYTES (32 << 10)

/* Each is "Name: value". */
typedef VECTOR(char *) header_list;

/* On failure `headers` stays as it was. */
int headers_read(const char *path, header_list *headers, struct error *err);
void headers_clear(header_list *headers);

/* Overwrites the words of the headers' values, where a server has repeated them in `text`. */
void headers_conceal(const header_list *headers, char *text);
