/* The options that add the events of src/source/. */
#pragma once

#include "cli/settings.h"

int option_set_filter(struct settings *settings, const char *value, struct error *err);
int option_set_heap(struct settings *settings, const char *value, struct error *err);
int option_add_latency(struct settings *settings, const char *value, struct error *err);
int option_set_min_latency(struct settings *settings, const char *value, struct error *err);

/* Whether they add any event. */
bool source_options_add_events(const struct settings *settings);

/* Appends those events, checks that the options go together, and readies the command. */
int source_options_apply(struct settings *settings, const struct event_defaults *defaults,
			 event_list *events, struct error *err);
