#pragma once

#include "event/counters.h"
#include "symbolize/frame_names.h"

/* Adds the events and the tally's samples to the namer's builder. There is a reading for each
 * event. */
void assemble_profile(struct namer *namer, const event_list *events,
		      const struct counter_reading *readings);
