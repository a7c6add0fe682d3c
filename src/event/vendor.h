/* The names in the CPU makers' manuals. libpfm4 knows them, and is loaded at the first call. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "event/encoding.h"
#include "event/listing.h"

struct vendor_event {
	struct encoding encoding;
	char modifiers[4]; /* perf's letters for those of libpfm4 that the name had */
};

bool vendor_available(void);
/* Returns 1 if it is found, 0 if the name is unknown, and -1 if it is known but misused. */
int vendor_find(const char *name, struct vendor_event *ret, struct error *err);
void vendor_list(event_listing *listing);
