/* How the events of src/source/ are spelled. What their places mean is found once there are
 * targets. */
#pragma once

#include "event/event.h"

/* `place` gets what follows the source's name and its colon. */
enum event_source source_named(const char *head, const char **place);

/* The end of an event's head that has a path or a C++ name in it; NULL for any other. */
const char *source_head_end(const char *text);
