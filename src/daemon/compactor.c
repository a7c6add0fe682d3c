#include "daemon/compactor.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"
#include "digest/digester.h"

/* Listing a week's files costs more than writing a window, so not every window brings it. */
#define TIDY_INTERVAL_NS (60 * NS_PER_SECOND)
#define TIDYINGS_PER_RETENTION 10
/* A store without digests gets them by turns, so that its limits hold meanwhile. */
#define DIGESTING_NS (45 * NS_PER_SECOND)
#define COMPACTOR_NICE 10

struct compactor {
	struct history_writer *writer;
	uint64_t interval_ns;
	struct thread thread;
	_Atomic uint64_t failures;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t now_ns, tidied_ns;
	bool due, stopping;
};

static bool wait_until_due(struct compactor *compactor, uint64_t *now_ns)
{
	pthread_mutex_lock(&compactor->lock);
	while (!compactor->due && !compactor->stopping)
		pthread_cond_wait(&compactor->changed, &compactor->lock);

	bool due = compactor->due;

	compactor->due = false;
	*now_ns = compactor->tidied_ns = compactor->now_ns;
	pthread_mutex_unlock(&compactor->lock);
	return due;
}

static void *compact(void *argument)
{
	struct compactor *compactor = argument;
	bool failing = false;
	struct error err;
	uint64_t now_ns;

	thread_step_back(COMPACTOR_NICE);
	while (wait_until_due(compactor, &now_ns)) {
		bool failed =
			history_writer_tidy(compactor->writer, now_ns, &err) < 0 ||
			digest_history(compactor->writer, monotonic_ns() + DIGESTING_NS, &err) < 0;

		if (failed && !failing)
			note("%s; merging old windows has to wait", err.message);
		compactor->failures += failed;
		failing = failed;
	}
	return NULL;
}

struct compactor *compactor_new(struct history_writer *writer, uint64_t retain_ns)
{
	struct compactor *compactor = xmalloc(sizeof(*compactor));

	*compactor = (struct compactor){
		.writer = writer,
		.interval_ns = MIN(TIDY_INTERVAL_NS, retain_ns / TIDYINGS_PER_RETENTION),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	return compactor;
}

int compactor_start(struct compactor *compactor, struct error *err)
{
	return thread_start(&compactor->thread, compact, compactor, err);
}

void compactor_free(struct compactor *compactor)
{
	if (!compactor)
		return;
	history_writer_stop_tidying(compactor->writer);
	pthread_mutex_lock(&compactor->lock);
	compactor->stopping = true;
	pthread_cond_signal(&compactor->changed);
	pthread_mutex_unlock(&compactor->lock);
	thread_join(&compactor->thread);
	free(compactor);
}

void compactor_tell_time(struct compactor *compactor, uint64_t now_ns)
{
	pthread_mutex_lock(&compactor->lock);
	compactor->now_ns = now_ns;
	if (now_ns < compactor->tidied_ns ||
	    now_ns - compactor->tidied_ns >= compactor->interval_ns ||
	    history_writer_too_big(compactor->writer)) {
		compactor->due = true;
		pthread_cond_signal(&compactor->changed);
	}
	pthread_mutex_unlock(&compactor->lock);
}

uint64_t compactor_failures(const struct compactor *compactor)
{
	return compactor->failures;
}
