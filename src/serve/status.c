/* /status: whether history is being kept. It waits for nothing, so silence means trouble. */
#include <string.h>

#include "base/clock.h"
#include "report/json_values.h"
#include "serve/routes.h"
#include "serve/window_sums.h"

int route_status(struct exchange *exchange, struct error *err __attribute__((unused)))
{
	const struct server_state *site = exchange->site;
	struct daemon_totals totals = daemon_totals(site->daemon);
	uint64_t closed_ns = window_sums_last_end_ns(site->sums) ?: site->start_time_ns;
	json_auto_t *object = must_have(json_object());

	json_put(object, "now", json_count(clock_ns(CLOCK_REALTIME) / NS_PER_MS));
	json_put(object, "started", json_count(site->start_time_ns / NS_PER_MS));
	json_put(object, "window", json_count(daemon_window_ns(site->daemon) / NS_PER_MS));
	json_put(object, "closed", json_count(closed_ns / NS_PER_MS));
	json_put(object, "stored", json_count(totals.windows_stored));
	json_put(object, "waiting", json_count(totals.windows_waiting));
	json_put(object, "dropped", json_count(totals.windows_dropped));
	json_put(object, "refusal",
		 totals.windows_waiting ? json_string(strerror(totals.refusal)) : json_null());
	exchange->type = JSON_TYPE;
	json_dumpf(object, exchange->body, JSON_COMPACT);
	return 0;
}
