/* The modifiers and terms that say how an event is sampled. `text` is the event, for messages. */
#pragma once

#include "event/event.h"
#include "event/spelling.h"

/* Whether these are all letters that perf knows, supported or not. */
bool modifiers_look_right(const char *letters);
int modifiers_check(const char *letters, const char *text, struct error *err);
/* The letters have been checked. */
int modifiers_apply(struct event *event, const char *letters, const char *text, struct error *err);

bool term_is_qualifier(const struct term *term);
/* Applies those that are qualifiers. */
int terms_apply(struct event *event, const term_list *terms, const char *text, struct error *err);
int terms_refuse_unknown(const struct term *term, const char *text, struct error *err);
