#include "event/event.h"

#include "base/alloc.h"

char *event_attributes(const struct event *event)
{
	return xasprintf("type: %u (the rest is not built yet)", event->attr.type);
}
