#include "store/writer.h"

#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "profile/merge.h"
#include "store/digests.h"
#include "store/directory.h"
#include "store/plan.h"

/* A window that starts this near to the end of the last one follows on from it. */
#define JITTER_NS (20 * NS_PER_MS)

struct history_writer {
	struct store *store;
	int lock_fd;
	struct store_limits limits;
	struct piece newest; /* the adding thread's */
	piece_list newer;    /* the tidying thread's: files in a newer format, sorted */

	pthread_mutex_t steps_lock;
	step_list steps;
	_Atomic uint64_t bytes, first_held;
	atomic_bool stopping;
};

int history_writer_open(const char *path, struct store_limits limits, struct history_writer **ret,
			struct error *err)
{
	auto_free(history_writer) struct history_writer *writer = xmalloc(sizeof(*writer));
	auto_vector piece_list all = { 0 };

	*writer = (struct history_writer){ .lock_fd = -1,
					   .limits = limits,
					   .first_held = UINT64_MAX,
					   .steps_lock = PTHREAD_MUTEX_INITIALIZER };
	if (directory_claim(path, &writer->store, &writer->lock_fd, err) < 0 ||
	    directory_list(writer->store, true, &all, err) < 0)
		return -1;
	/* A full disk must not keep the daemon from starting. */
	if (digests_open(writer->store, limits.makes_digests, err) < 0)
		note("%s; long spans will be slow to show until the daemon restarts", err->message);
	vector_for_each(piece, &all) {
		writer->bytes += piece->bytes;
		if (piece->last > writer->newest.last)
			writer->newest = *piece;
	}
	*ret = take(writer);
	return 0;
}

void history_writer_free(struct history_writer *writer)
{
	if (!writer)
		return;
	vector_deinit(&writer->steps);
	vector_deinit(&writer->newer);
	store_free(writer->store);
	cleanup_fd(&writer->lock_fd);
	free(writer);
}

const struct store *history_writer_store(const struct history_writer *writer)
{
	return writer->store;
}

struct piece history_writer_newest(const struct history_writer *writer)
{
	return writer->newest;
}

void history_writer_hold(struct history_writer *writer, uint64_t first)
{
	writer->first_held = first;
}

uint64_t history_writer_bytes(const struct history_writer *writer)
{
	return writer->bytes;
}

bool history_writer_too_big(const struct history_writer *writer)
{
	return writer->bytes > writer->limits.max_bytes;
}

void history_writer_stop_tidying(struct history_writer *writer)
{
	writer->stopping = true;
}

bool history_writer_is_stopping(const struct history_writer *writer)
{
	return writer->stopping;
}

bool history_writer_makes_digests(const struct history_writer *writer)
{
	return writer->limits.makes_digests && writer->store->digests;
}

static void take_totals(struct piece *piece, const struct profile *profile)
{
	const struct profile_event *event = profile->events;

	piece->samples = piece->lost = piece->weight = 0;
	if (!profile->event_count)
		return;
	piece->samples = event->reported;
	piece->weight = event->weight;
	for (size_t i = 0; i < event->loss_count; i++)
		piece->lost += event->losses[i].count;
}

static struct span span_after(const struct profile *window, uint64_t last_end_ns)
{
	uint64_t start = window->start_time_ns / NS_PER_MS * NS_PER_MS;
	uint64_t end = (window->start_time_ns + window->duration_ns) / NS_PER_MS * NS_PER_MS;

	if (MAX(start, last_end_ns) - MIN(start, last_end_ns) <= JITTER_NS)
		start = last_end_ns;
	return (struct span){ start, MAX(end, start + NS_PER_MS) };
}

int history_writer_add(struct history_writer *writer, const struct profile *window,
		       struct piece *ret, struct error *err)
{
	struct piece piece = { .tier = TIER_WINDOW,
			       .first = writer->newest.last + 1,
			       .last = writer->newest.last + 1,
			       .span = span_after(window, writer->newest.span.end_ns) };

	take_totals(&piece, window);
	if (directory_put(writer->store, &piece, window, err) < 0)
		return -1;
	writer->bytes += piece.bytes;
	*ret = writer->newest = piece;
	return 0;
}

int history_writer_add_digest(struct history_writer *writer, struct piece *digest,
			      const struct profile *outline, const byte_list *activity,
			      struct error *err)
{
	take_totals(digest, outline);
	if (digests_put(writer->store, digest, outline, activity, err) < 0)
		return -1;
	writer->bytes += digest->bytes;
	return 0;
}

int history_writer_set_aside(struct history_writer *writer, const struct piece *piece,
			     struct error *err)
{
	note("%s; it is renamed to *.damaged, and leaves a gap", err->message);
	return directory_mark_damaged(writer->store, piece, err);
}

void history_writer_clock_stepped(struct history_writer *writer, int64_t step_ns)
{
	pthread_mutex_lock(&writer->steps_lock);
	vector_push(&writer->steps, (struct clock_step){ writer->newest.last + 1, step_ns });
	pthread_mutex_unlock(&writer->steps_lock);
}

/* One call of history_writer_tidy(). */
struct tidying {
	struct history_writer *writer;
	struct plan_time time;
	piece_list all;
	bool changed; /* since `all` was listed */
	bool failed;
	struct error *err;
};

static void remove_pieces(struct tidying *tidying, const struct piece *pieces, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (directory_remove(tidying->writer->store, &pieces[i], tidying->err) < 0)
			tidying->failed = true;
		else
			tidying->writer->bytes -= pieces[i].bytes;
	}
}

/* So that each is read only once. Both lists are in the order of their first windows. */
static void mark_newer(piece_list *all, piece_list *newer)
{
	size_t next = 0;

	pieces_sort(newer);
	vector_for_each(piece, all) {
		while (next < newer->size && newer->items[next].first < piece->first)
			next++;
		piece->newer = next < newer->size && newer->items[next].first == piece->first &&
			       newer->items[next].tier == piece->tier;
	}
}

static void drop_digests(struct tidying *tidying, piece_list *digests)
{
	auto_vector piece_list pieces = { 0 }, dropped = { 0 };

	plan_query(&tidying->all, ALL_TIME, false, &pieces);
	plan_digest_drops(&pieces, digests, &dropped);
	vector_for_each(digest, &dropped) {
		digests_remove(tidying->writer->store, digest);
		tidying->writer->bytes -= digest->bytes;
	}
}

static int list_and_drop(struct tidying *tidying)
{
	struct history_writer *writer = tidying->writer;
	auto_vector piece_list digests = { 0 }, dropped = { 0 };
	uint64_t believed = writer->bytes;

	if (directory_list(writer->store, true, &tidying->all, tidying->err) < 0 ||
	    digests_list(writer->store, true, &digests, tidying->err) < 0)
		return -1;

	uint64_t own = pieces_bytes(&tidying->all), found = own + pieces_bytes(&digests);
	uint64_t max_bytes = writer->limits.max_bytes;

	/* As a difference, which keeps what the other thread adds meanwhile. */
	writer->bytes += found - believed;
	/* The digests go with their pieces, and so shrink by about the same share. */
	if (found > own)
		max_bytes = fmin((double)max_bytes * own / found, 0x1p62);
	mark_newer(&tidying->all, &writer->newer);

	plan_drops(&tidying->all, &tidying->time, writer->limits.retain_ns, max_bytes, &dropped);
	remove_pieces(tidying, dropped.items, dropped.size);
	if (digests.size)
		drop_digests(tidying, &digests);
	tidying->changed = false;
	return 0;
}

static int set_aside(struct tidying *tidying, const struct piece *piece)
{
	tidying->changed = true;
	return history_writer_set_aside(tidying->writer, piece, tidying->err);
}

static void leave_unmerged(struct tidying *tidying, const struct piece *piece)
{
	if (!tidying->writer->newer.size)
		note("%s; files in that format are kept as they are", tidying->err->message);
	vector_push(&tidying->writer->newer, *piece);
	tidying->changed = true;
}

static int put_sum(struct tidying *tidying, enum tier tier, const struct piece *parts, size_t count,
		   const struct profile *profile)
{
	struct piece sum = { .tier = tier,
			     .first = parts->first,
			     .last = parts[count - 1].last,
			     .span = { parts->span.start_ns, parts[count - 1].span.end_ns } };

	take_totals(&sum, profile);
	if (directory_put(tidying->writer->store, &sum, profile, tidying->err) < 0)
		return -1;
	tidying->writer->bytes += sum.bytes;
	tidying->changed = true;
	if (tier != TIER_HOUR)
		remove_pieces(tidying, parts, count);
	return 0;
}

/* Trace ids and slices of time do not add up, so a merged piece would be as large as its parts. */
#define MOST_VALUES_KEPT 1000
#define SLICE_BYTES_KEPT (256 << 10)

/* Adds up as many of the parts as memory allows, and returns how many it has dealt with. */
static ssize_t merge_some(struct tidying *tidying, enum tier tier, const struct piece *parts,
			  size_t count)
{
	struct history_writer *writer = tidying->writer;
	auto_free(profile_merger) struct profile_merger *merger =
		profile_merger_new((struct merge_options){ .most_values = MOST_VALUES_KEPT,
							   .max_slice_bytes = SLICE_BYTES_KEPT });
	size_t added = 0, unread = 0;

	while (added < count && !unread &&
	       (added < 2 || profile_merger_bytes(merger) < writer->limits.merge_bytes)) {
		auto_free(profile) struct profile *part = NULL;

		if (writer->stopping)
			return count;
		if (!store_read(writer->store, &parts[added], &part, tidying->err)) {
			if (profile_merger_add(merger, part, tidying->err) < 0)
				return -1;
			added++;
		} else if (tidying->err->code == EBADMSG && !set_aside(tidying, &parts[added])) {
			unread = 1;
		} else if (tidying->err->code == ENOTSUP) {
			leave_unmerged(tidying, &parts[added]);
			unread = 1;
		} else {
			return -1;
		}
	}
	if (added > 1) {
		auto_free(profile) struct profile *sum = profile_merger_finish(take(merger));

		if (put_sum(tidying, tier, parts, added, sum) < 0)
			return -1;
	}
	return added + unread;
}

static void merge_tier(struct tidying *tidying, enum tier tier)
{
	auto_vector run_list runs = { 0 };

	plan_merges(&tidying->all, &tidying->time, tier, &runs);
	vector_for_each(run, &runs) {
		const struct piece *last = &tidying->all.items[run->start + run->count - 1];

		if (tier == TIER_MINUTE && last->last >= tidying->writer->first_held)
			return;
		while (run->count > 1) {
			ssize_t done = merge_some(tidying, tier, &tidying->all.items[run->start],
						  run->count);

			malloc_trim(0);
			if (done < 0) {
				tidying->failed = true;
				/* The other runs would only be added up in vain. */
				if (tidying->err->code == ENOSPC || tidying->err->code == EDQUOT)
					return;
				break;
			}
			run->start += done;
			run->count -= done;
		}
	}
}

static int tidy(struct tidying *tidying)
{
	/* After a long pause, old windows then go straight to their last tier. */
	static const enum tier order[] = { TIER_TEN_MINUTES, TIER_MINUTE, TIER_HOUR };

	if (list_and_drop(tidying) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		merge_tier(tidying, order[i]);
		if (tidying->changed && list_and_drop(tidying) < 0)
			return -1;
	}
	return tidying->failed ? -1 : 0;
}

int history_writer_tidy(struct history_writer *writer, uint64_t now_ns, struct error *err)
{
	struct tidying tidying = { .writer = writer, .time.now_ns = now_ns, .err = err };

	pthread_mutex_lock(&writer->steps_lock);
	vector_for_each(step, &writer->steps)
		vector_push(&tidying.time.steps, *step);
	pthread_mutex_unlock(&writer->steps_lock);

	int result = tidy(&tidying);

	vector_deinit(&tidying.time.steps);
	vector_deinit(&tidying.all);
	return result;
}
