#include "cli/options_daemon.h"

#include <grp.h>

#include <string.h>

#include "base/clock.h"
#include "base/parse.h"
#include "store/times.h"

#define DEFAULT_WINDOW_SECONDS 10
#define DEFAULT_RETAIN_DAYS 7
#define DEFAULT_MAX_GIB 1

#define MIN_WINDOW_NS (100 * NS_PER_MS)
#define MAX_WINDOW_NS (3600 * NS_PER_SECOND)
#define MIN_BYTES (64 << 10)

static int set_group(struct settings *settings, const char *value, struct error *err)
{
	const struct group *entry = getgrnam(value);
	uint64_t number = entry ? entry->gr_gid : 0;

	if (!entry && (!parse_unsigned(value, &number) || number >= UINT32_MAX))
		return error_usage(err, "there is no group '%.100s': give a name or a gid", value);
	settings->daemon.has_group = true;
	settings->daemon.group = number;
	return 0;
}

static int set_store(struct settings *settings, const char *value,
		     struct error *err __attribute__((unused)))
{
	settings->daemon.store = value;
	return 0;
}

static int set_window(struct settings *settings, const char *value, struct error *err)
{
	if (!parse_duration(value, &settings->interval_ns) ||
	    settings->interval_ns < MIN_WINDOW_NS || settings->interval_ns > MAX_WINDOW_NS)
		return error_usage(err, "bad window '%s': -I takes 100ms to 1h, such as 10s",
				   value);
	return 0;
}

/* "--retain 7" would be seconds, and wipe a week's history. */
static int set_retain(struct settings *settings, const char *value, struct error *err)
{
	if (!value[strspn(value, "0123456789.")] ||
	    !parse_duration(value, &settings->daemon.retain_ns) || !settings->daemon.retain_ns)
		return error_usage(
			err, "bad time '%s': --retain takes one with a unit, such as 12h or 7d",
			value);
	return 0;
}

static int set_max_size(struct settings *settings, const char *value, struct error *err)
{
	if (!parse_size(value, &settings->daemon.max_bytes) ||
	    settings->daemon.max_bytes < MIN_BYTES)
		return error_usage(
			err, "bad size '%s': --max-size takes 64K or more, such as 500M or 2G",
			value);
	return 0;
}

const struct option_group daemon_option_group = {
	"History",
	(const struct option_spec[]){
		{ "store", 0, "DIR", "keep the history in DIR, which is made if need be",
		  .apply = set_store },
		{ "store-group", 0, "GROUP", "let this group read the store", .apply = set_group },
		{ "interval", 'I', "TIME",
		  "the length of a window (default " TEXT_OF(DEFAULT_WINDOW_SECONDS) "s)",
		  .apply = set_window },
		{ "retain", 0, "TIME",
		  "drop history older than this (default " TEXT_OF(DEFAULT_RETAIN_DAYS) "d)",
		  .apply = set_retain },
		{ "max-size", 0, "SIZE",
		  "drop the oldest history beyond this (default " TEXT_OF(DEFAULT_MAX_GIB) "G)",
		  .apply = set_max_size },
		{ 0 },
	},
};

int daemon_options_of(const struct settings *settings, struct daemon_options *ret,
		      struct error *err)
{
	const struct daemon_settings *given = &settings->daemon;

	*ret = (struct daemon_options){
		.store = given->store,
		.window_ns = settings->interval_ns ?: DEFAULT_WINDOW_SECONDS * NS_PER_SECOND,
		.limits = { .retain_ns =
				    given->retain_ns ?: NS_PER_SECOND * 86400 * DEFAULT_RETAIN_DAYS,
			    .max_bytes = given->max_bytes ?: (uint64_t)DEFAULT_MAX_GIB << 30,
			    .merge_bytes = DEFAULT_MERGE_BYTES,
			    .makes_digests = given->listen },
	};
	if (!ret->store)
		return error_usage(
			err, "the daemon needs a directory for its history: give --store DIR");
	if (ret->limits.retain_ns < ret->window_ns)
		return error_usage(err,
				   "--retain is shorter than a window of %s: raise it, or lower -I",
				   duration_text(ret->window_ns).text);
	return 0;
}
