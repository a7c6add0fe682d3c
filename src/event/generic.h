/* The names that mean the same on every machine: hardware, software and cache events. */
#pragma once

#include <stdbool.h>

#include "event/encoding.h"
#include "event/listing.h"

bool generic_find(const char *name, struct encoding *ret);
void generic_list(event_listing *listing, enum event_kind kind);

/* The alias of an Arm PMU for which the kernel takes this event, or NULL. */
const char *generic_arm_alias(const struct encoding *encoding);
