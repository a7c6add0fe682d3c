#include "daemon/keeper.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"

/* Listing a week's files costs more than writing a window, so not every window brings it. */
#define TIDY_INTERVAL_NS (60 * NS_PER_SECOND)
#define TIDYINGS_PER_RETENTION 10
#define KEEPER_NICE 10

struct keeper {
	struct store_writer *writer;
	uint64_t interval_ns;
	struct thread thread;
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

	thread_step_back(KEEPER_NICE);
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
	return thread_start(&keeper->thread, keep, keeper, err);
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
	thread_join(&keeper->thread);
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
