#pragma once

#include "symbolize/frame_names.h"

/* Moves the events and the samples of names->segment into the builder. */
void assemble_profile(struct frame_names *names, const event_list *events);
