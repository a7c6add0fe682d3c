/* Which of a machine's PMUs count an event. */
#pragma once

#include "event/catalog.h"
#include "event/event.h"

/* Adds a counter on this PMU. The first one also gives the event its attributes. */
void place_on_pmu(struct event *event, const struct pmu *pmu, const struct encoding *encoding);

/* A hardware, cache or raw event, on one of the core PMUs. */
void place_on_core(struct event *event, const struct pmu *pmu, const struct encoding *encoding,
		   struct catalog *catalog);

/* An event that names no PMU. Where cores differ, each kind gets a counter. */
void place_anywhere(struct event *event, const struct encoding *encoding, struct catalog *catalog);

/* Says whether AMD's IBS will take the samples, once the event has its precise level. */
void place_on_ibs(struct event *event, struct catalog *catalog);
