/* HotSpot's compressed numbers, tables of lines, and names. */
#pragma once

#include "base/cursor.h"

struct bytes {
	const uint8_t *start;
	size_t size;
};

/* Their coding changed with Java 20. */
uint32_t jvm_number(struct cursor *cursor, unsigned int version);

/* How many of the bytes belong to the table of lines that they start with; 0 if it does not end. */
size_t jvm_lines_size(struct bytes lines, unsigned int version);
/* The line of a bytecode, or 0. */
uint32_t jvm_line_of(struct bytes lines, unsigned int version, uint32_t index);

/* These are for the caller to free, and NULL if the bytes are no names. */

/* As in com.shop.Cart.total, without what differs from run to run. */
char *jvm_method_name(struct bytes class, struct bytes method);
/* As in com/shop/Cart.java. */
char *jvm_source_path(struct bytes class, struct bytes file);
