#include "daemon/keeper.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Listing a week's files costs more than writing a window, so not every window brings it. */
#define TIDY_INTERVAL_NS (60 * NS_PER_SECOND)
#define TIDYINGS_PER_RETENTION 10
#define KEEPER_NICE 10

struct keeper {
	struct store_writer *writer;
	uint64_t interval_ns;
	pthread_t thread;
	bool running;
	_Atomic uint64_t failures;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t now_ns, tidied_ns;
	bool due, stopping;
};

static bool wait_until_due(struct keeper *keeper, uint64_t *now_ns)
{
	pthread_mutex_lock(&keeper->lock);
	while (!keeper->due && !keeper->stopping)
		pthread_cond_wait(&keeper->changed, &keeper->lock);

	bool due = keeper->due;

	keeper->due = false;
	*now_ns = keeper->tidied_ns = keeper->now_ns;
	pthread_mutex_unlock(&keeper->lock);
	return due;
}

static void *keep(void *argument)
{
	struct keeper *keeper = argument;
	bool failing = false;
	struct error err;
	uint64_t now_ns;

	/* On Linux this is the thread's own. */
	setpriority(PRIO_PROCESS, 0, KEEPER_NICE);
	while (wait_until_due(keeper, &now_ns)) {
		bool failed = store_writer_tidy(keeper->writer, now_ns, &err) < 0;

		if (failed && !failing)
			note("%s; merging old windows has to wait", err.message);
		keeper->failures += failed;
		failing = failed;
	}
	return NULL;
}

struct keeper *keeper_new(struct store_writer *writer, uint64_t retain_ns)
{
	struct keeper *keeper = xmalloc(sizeof(*keeper));

	*keeper = (struct keeper){
		.writer = writer,
		.interval_ns = MIN(TIDY_INTERVAL_NS, retain_ns / TIDYINGS_PER_RETENTION),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	return keeper;
}

int keeper_start(struct keeper *keeper, struct error *err)
{
	int code = pthread_create(&keeper->thread, NULL, keep, keeper);

	keeper->running = !code;
	return code ? error_set(err, code, "cannot start a thread: %s", strerror(code)) : 0;
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	store_writer_stop_tidying(keeper->writer);
	pthread_mutex_lock(&keeper->lock);
	keeper->stopping = true;
	pthread_cond_signal(&keeper->changed);
	pthread_mutex_unlock(&keeper->lock);
	if (keeper->running)
		pthread_join(keeper->thread, NULL);
	free(keeper);
}

void keeper_tell_time(struct keeper *keeper, uint64_t now_ns)
{
	pthread_mutex_lock(&keeper->lock);
	keeper->now_ns = now_ns;
	if (now_ns < keeper->tidied_ns || now_ns - keeper->tidied_ns >= keeper->interval_ns ||
	    store_writer_too_big(keeper->writer)) {
		keeper->due = true;
		pthread_cond_signal(&keeper->changed);
	}
	pthread_mutex_unlock(&keeper->lock);
}

uint64_t keeper_failures(const struct keeper *keeper)
{
	return keeper->failures;
}
