#include "serve/routes.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "profile/save.h"
#include "report/report.h"

#define DEFAULT_SECONDS "30" /* as Go's own servers have it */
#define MIN_PROFILE_NS (100 * NS_PER_MS)
#define MAX_PROFILE_SECONDS 120

static bool is_wanted(const void *client)
{
	return client_is_there(client);
}

static int route_profile(struct exchange *exchange, struct error *err)
{
	const char *seconds = exchange_argument(exchange, "seconds") ?: DEFAULT_SECONDS;
	const char *event_name = exchange_argument(exchange, "event");
	auto_free(profile) struct profile *profile = NULL;
	const struct profile_event *event = NULL;
	struct capture_order order = { .is_wanted = is_wanted, .context = exchange->client };

	if (!parse_duration(seconds, &order.duration_ns) || order.duration_ns < MIN_PROFILE_NS ||
	    order.duration_ns > MAX_PROFILE_SECONDS * NS_PER_SECOND)
		return error_usage(err,
				   "bad time '%.100s': seconds takes 0.1 to %d; for more, ask the "
				   "history, as in /report?span=10m..&format=pprof",
				   seconds, MAX_PROFILE_SECONDS);
	if (daemon_capture(exchange->site->daemon, &order, &profile, err) < 0 ||
	    report_find_event(profile, event_name, &event, err) < 0)
		return -1;
	exchange->type = BINARY_TYPE;
	exchange_add_header(exchange, "Content-Disposition",
			    xstrdup("attachment; filename=\"profile.pb.gz\""));
	profile_write_pprof(profile, event, exchange->body);
	return 0;
}

static const struct {
	const char *path;
	route_handler *answer;
} routes[] = {
	{ "/", route_page },
	{ "/timeline", route_timeline },
	{ "/report", route_report },
	{ "/series", route_series },
	{ "/status", route_status },
	{ "/metrics", route_metrics },
	{ "/debug/pprof/profile", route_profile },
};

int routes_answer(struct exchange *exchange, struct error *err)
{
	if (guard_request(exchange, err) < 0)
		return -1;
	/* The page's files are the same on every machine, and it is they that ask for the token. */
	if (starts_with(exchange->path, FILES_PATH))
		return route_file(exchange, err);
	if (guard_token(exchange, err) < 0)
		return strcmp(exchange->path, "/") ? -1 : route_page(exchange, err);
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		if (!strcmp(exchange->path, routes[i].path))
			return routes[i].answer(exchange, err);
	}
	return refuse(
		exchange, MHD_HTTP_NOT_FOUND, err,
		"no such path: try /, /report, /timeline, /series, /status, /metrics or /debug/pprof/profile");
}
