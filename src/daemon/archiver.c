#include "daemon/archiver.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "daemon/compactor.h"

struct window {
	cut_list cuts;
	int64_t step_ns;
	size_t bytes;
	uint64_t samples;
};

struct queue {
	struct window ring[MAX_WAITING_WINDOWS];
	size_t head, size, bytes;
};

struct subscription {
	window_subscriber *call;
	void *context;
};

struct archiver {
	struct history_writer *writer;
	struct compactor *compactor;
	VECTOR(struct subscription) subscriptions;
	struct thread thread;

	/* The thread's own. */
	struct queue refused; /* by the disk; each is one cut */
	struct error refusal;
	bool failing, overflowing;
	struct daemon_totals noted;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct queue inbox;
	int64_t dropped_step_ns;
	bool stopping;
	struct daemon_totals totals;
};

static bool queue_full(const struct queue *queue)
{
	return queue->size == MAX_WAITING_WINDOWS || queue->bytes >= MAX_WAITING_BYTES;
}

static void queue_push(struct queue *queue, struct window window)
{
	queue->ring[(queue->head + queue->size++) % MAX_WAITING_WINDOWS] = window;
	queue->bytes += window.bytes;
}

static struct window queue_pop(struct queue *queue)
{
	struct window window = queue->ring[queue->head];

	queue->head = (queue->head + 1) % MAX_WAITING_WINDOWS;
	queue->size--;
	queue->bytes -= window.bytes;
	return window;
}

struct archiver *archiver_new(struct history_writer *writer, uint64_t retain_ns)
{
	struct archiver *archiver = xmalloc(sizeof(*archiver));

	*archiver = (struct archiver){ .writer = writer,
				       .compactor = compactor_new(writer, retain_ns),
				       .lock = PTHREAD_MUTEX_INITIALIZER,
				       .changed = PTHREAD_COND_INITIALIZER };
	return archiver;
}

void archiver_free(struct archiver *archiver)
{
	struct error ignored;

	if (!archiver)
		return;
	archiver_finish(archiver, &ignored);
	compactor_free(archiver->compactor);
	vector_deinit(&archiver->subscriptions);
	free(archiver);
}

void archiver_subscribe(struct archiver *archiver, window_subscriber *subscriber, void *context)
{
	vector_push(&archiver->subscriptions, (struct subscription){ subscriber, context });
}

static void count(struct archiver *archiver, uint64_t *total, uint64_t more)
{
	pthread_mutex_lock(&archiver->lock);
	*total += more;
	pthread_mutex_unlock(&archiver->lock);
}

static void drop(struct archiver *archiver, struct window window)
{
	count(archiver, &archiver->totals.samples_dropped, window.samples);
	count(archiver, &archiver->totals.windows_dropped, 1);
	cuts_clear(&window.cuts);
}

void archiver_submit(struct archiver *archiver, cut_list *cuts, int64_t step_ns)
{
	struct window window = { .cuts = *cuts };

	*cuts = (cut_list){ 0 };
	vector_for_each(cut, &window.cuts) {
		window.bytes += cut_bytes(*cut);
		window.samples += cut_samples(*cut);
	}

	pthread_mutex_lock(&archiver->lock);

	bool full = queue_full(&archiver->inbox);

	archiver->totals.clock_steps += step_ns != 0;
	window.step_ns = step_ns + archiver->dropped_step_ns;
	archiver->dropped_step_ns = full ? window.step_ns : 0;
	if (!full)
		queue_push(&archiver->inbox, window);
	pthread_cond_signal(&archiver->changed);
	pthread_mutex_unlock(&archiver->lock);
	if (full)
		drop(archiver, window);
}

static bool next_window(struct archiver *archiver, struct window *window)
{
	pthread_mutex_lock(&archiver->lock);
	while (!archiver->inbox.size && !archiver->stopping)
		pthread_cond_wait(&archiver->changed, &archiver->lock);

	bool found = archiver->inbox.size;

	if (found)
		*window = queue_pop(&archiver->inbox);
	pthread_mutex_unlock(&archiver->lock);
	return found;
}

static int write_window(struct archiver *archiver, struct window *window, struct piece *piece)
{
	const struct profile *profile = window->cuts.items[0]->profile;

	if (window->step_ns)
		history_writer_clock_stepped(archiver->writer, take_leaving(window->step_ns, 0));

	int result = history_writer_add(archiver->writer, profile, piece, &archiver->refusal);

	count(archiver,
	      result < 0 ? &archiver->totals.write_failures : &archiver->totals.windows_stored, 1);
	compactor_tell_time(archiver->compactor, profile->start_time_ns + profile->duration_ns);
	return result;
}

static void drop_oldest_refused(struct archiver *archiver)
{
	struct window window = queue_pop(&archiver->refused);

	if (window.step_ns)
		history_writer_clock_stepped(archiver->writer, window.step_ns);
	drop(archiver, window);
}

/* Oldest first. Returns whether all are written, and then `piece` is the last one's. */
static bool write_waiting(struct archiver *archiver, struct piece *piece)
{
	struct queue *queue = &archiver->refused;

	while (queue->size && !write_window(archiver, &queue->ring[queue->head], piece)) {
		struct window written = queue_pop(queue);

		cuts_clear(&written.cuts);
	}
	pthread_mutex_lock(&archiver->lock);
	archiver->totals.windows_waiting = queue->size;
	archiver->totals.refusal = queue->size ? archiver->refusal.code : 0;
	pthread_mutex_unlock(&archiver->lock);
	return !queue->size;
}

/* As it starts and as it ends, not for every window. */
static void note_trouble(struct archiver *archiver, bool failing)
{
	struct daemon_totals totals = archiver_totals(archiver);
	uint64_t dropped = totals.windows_dropped - archiver->noted.windows_dropped;

	if (failing && !archiver->failing)
		note("%s; windows wait in memory until it can be written again",
		     archiver->refusal.message);
	if (!failing && archiver->failing)
		note("the store can be written again");
	if (!failing && dropped) {
		note("dropped %" PRIu64 " windows with %" PRIu64
		     " samples, which the disk was too full or too slow for",
		     dropped, totals.samples_dropped - archiver->noted.samples_dropped);
		archiver->noted = totals;
	}
	archiver->failing = failing;
	archiver->overflowing &= failing;
}

static void archive(struct archiver *archiver, struct window window)
{
	struct piece piece;
	struct error err;

	if (cuts_join(&window.cuts, &err) < 0) {
		note("%s", err.message);
		drop(archiver, window);
		return;
	}

	auto_free(cut) struct cut *cut = cut_hold(window.cuts.items[0]);

	if (queue_full(&archiver->refused) && !write_waiting(archiver, &piece)) {
		if (!take_leaving(archiver->overflowing, true))
			note("no more windows can wait for the store: dropping the oldest of them");
		while (queue_full(&archiver->refused))
			drop_oldest_refused(archiver);
	}
	queue_push(&archiver->refused, window);

	bool written = write_waiting(archiver, &piece);

	note_trouble(archiver, !written);
	vector_for_each(subscription, &archiver->subscriptions)
		subscription->call(subscription->context, cut->profile, written ? &piece : NULL);
}

static void *run(void *argument)
{
	struct archiver *archiver = argument;
	struct window window;
	struct piece piece;

	thread_step_back(0);
	while (next_window(archiver, &window))
		archive(archiver, window);
	write_waiting(archiver, &piece);
	return NULL;
}

int archiver_start(struct archiver *archiver, struct error *err)
{
	if (compactor_start(archiver->compactor, err) < 0)
		return -1;
	return thread_start(&archiver->thread, run, archiver, err);
}

int archiver_finish(struct archiver *archiver, struct error *err)
{
	if (!archiver->thread.running)
		return 0;
	pthread_mutex_lock(&archiver->lock);
	archiver->stopping = true;
	pthread_cond_signal(&archiver->changed);
	pthread_mutex_unlock(&archiver->lock);
	thread_join(&archiver->thread);
	if (!archiver->refused.size)
		return 0;
	while (archiver->refused.size)
		drop_oldest_refused(archiver);
	return error_set(err, archiver->refusal.code,
			 "%s; %" PRIu64 " windows with %" PRIu64 " samples are lost",
			 archiver->refusal.message,
			 archiver->totals.windows_dropped - archiver->noted.windows_dropped,
			 archiver->totals.samples_dropped - archiver->noted.samples_dropped);
}

struct daemon_totals archiver_totals(struct archiver *archiver)
{
	pthread_mutex_lock(&archiver->lock);

	struct daemon_totals totals = archiver->totals;

	pthread_mutex_unlock(&archiver->lock);
	totals.tidy_failures = compactor_failures(archiver->compactor);
	totals.store_bytes = history_writer_bytes(archiver->writer);
	return totals;
}
