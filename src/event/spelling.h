/* Takes the text of an event apart, without asking what its words mean. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/text.h"
#include "base/vector.h"

#define BREAKPOINT_PREFIX "mem:"

struct term {
	char *key;
	char *value; /* NULL if it has none, which as a number means 1 */
};

typedef VECTOR(struct term) term_list;

/* Appends "KEY=VALUE,KEY,KEY='VALUE'". */
int terms_parse(const char *text, term_list *terms, struct error *err);
void term_list_deinit(term_list *terms);
#define auto_terms __attribute__((cleanup(term_list_deinit)))

int term_number(const struct term *term, uint64_t *value, struct error *err);

/* HEAD, or HEAD/TERMS/TAIL. Only what the head names can tell which of its colons starts modifiers.
 */
struct spelling {
	char *text, *head;
	term_list terms;
	const char *tail; /* in `text`; NULL without slashes */
};

/* Reads one event, and leaves `cursor` at the comma, brace or end that follows it. */
int spelling_read(const char **cursor, struct spelling *spelling, struct error *err);
void spelling_deinit(struct spelling *spelling);
#define auto_spelling __attribute__((cleanup(spelling_deinit)))
