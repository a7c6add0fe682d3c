#include "symbol/debuginfod.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/library.h"
#include "base/parse.h"
#include "elf/held_file.h"
#include "sandbox/worker.h"

#define LIBRARY "libdebuginfod.so.1"
#define DEFAULT_SECONDS 30
#define MOST_SECONDS 86400
/* It doubles with each time-out, to about a day. */
#define FIRST_PAUSE_NS (600 * NS_PER_SECOND)
#define MAX_DOUBLINGS 7

bool debuginfod_usable(const struct debuginfod *debuginfod)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")] && monotonic_ns() >= debuginfod->paused_until_ns;
}

/* Writes the file's path in the cache, "" if there is none, and nothing without the library. */
static void download(const struct worker_input *build_id, FILE *out)
{
	void *(*begin)(void);
	int (*find)(void *client, const char *id, int id_size, char **path);
	const struct library_function functions[] = { { "debuginfod_begin", &begin },
						      { "debuginfod_find_debuginfo", &find },
						      { 0 } };
	struct error unheard;
	void *client = library_load(LIBRARY, functions, "", &unheard) < 0 ? NULL : begin();
	char *path = NULL;

	if (client)
		fprintf(out, "%s%c", find(client, build_id->bytes, 0, &path) >= 0 ? path : "",
			'\0');
}

static uint64_t seconds_allowed(void)
{
	uint64_t seconds;

	if (!parse_unsigned(getenv("DEBUGINFOD_MAXTIME") ?: "", &seconds))
		return DEFAULT_SECONDS;
	return seconds && seconds < MOST_SECONDS ? seconds : MOST_SECONDS;
}

/*
 * Downloads in another process: it can be killed at the deadline, and libdebuginfod's dependencies
 * never load into ours.
 */
int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id)
{
	if (!debuginfod_usable(debuginfod) || !build_id[0])
		return -1;

	uint64_t seconds = seconds_allowed();
	auto_vector byte_vector path = { 0 };
	struct worker_job job = { .run = download,
				  .input = { build_id, strlen(build_id), { -1, -1, -1 } },
				  .deadline_ns = monotonic_ns() + seconds * NS_PER_SECOND };
	enum worker_result result = worker_run(&job, &path);

	if (result == WORKER_DONE && path.size && !path.items[path.size - 1])
		return open_regular_file(-1, path.items);
	if (result != WORKER_LATE) {
		note("cannot use " LIBRARY ": install it, or unset DEBUGINFOD_URLS");
		debuginfod->paused_until_ns = UINT64_MAX;
		return -1;
	}
	if (!debuginfod->time_outs)
		note("debuginfod took more than %" PRIu64 " s, so some debug files are missing: "
		     "raise DEBUGINFOD_MAXTIME, or unset DEBUGINFOD_URLS",
		     seconds);
	debuginfod->paused_until_ns =
		monotonic_ns() + (FIRST_PAUSE_NS << MIN(debuginfod->time_outs, MAX_DOUBLINGS));
	debuginfod->time_outs++;
	return -1;
}
