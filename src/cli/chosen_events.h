/* From -e, --event, -F and -c to the events to sample and the one to show. */
#pragma once

#include "cli/settings.h"

int chosen_events_parse(struct settings *settings, event_list *events, struct error *err);

/* Sets the report's event. The names are final only once the counters are open. */
int chosen_events_select(struct settings *settings, const event_list *events, struct error *err);
