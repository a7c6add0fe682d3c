/* OpenTelemetry's profiles. A request to a collector and a file have the same form. */
#pragma once

#include "profile/otlp_dictionary.h"

#define OTLP_SERVICE_KEY "service.name"
#define OTLP_HOST_KEY "host.name"

/*
 * `events` are the profile's, or copies with a part of the samples. Each resource gets
 * `attributes`, which are texts; a service among them stands in where a process has not named its
 * own.
 */
packed_message otlp_encode(const struct profile *profile, const struct profile_event *events,
			   size_t event_count, const struct profile_label *attributes,
			   size_t attribute_count);
