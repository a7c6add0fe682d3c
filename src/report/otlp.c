#include "profile/otlp.h"

#include "report/formats.h"

int report_otlp(const struct profile *profile, const struct report_options *options, FILE *out,
		struct error *err __attribute__((unused)))
{
	auto_vector packed_message bytes =
		otlp_encode(profile, profile->events, profile->event_count,
			    &(struct profile_label){ OTLP_HOST_KEY, .text = options->host },
			    *options->host != '\0');

	fwrite(bytes.items, 1, bytes.size, out);
	return 0;
}
