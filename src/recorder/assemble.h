#pragma once

#include "event/counters.h"
#include "recorder/namer.h"

/* Adds the events and the tally's samples to the namer's builder. There is a reading for each
 * event. */
void assemble_profile(struct namer *namer, const event_list *events,
		      const struct counter_reading *readings);
