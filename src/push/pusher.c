#include "push/pusher.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"
#include "push/otlp.h"
#include "push/request.h"
#include "push/reshape.h"
#include "push/sender.h"
#include "store/times.h"

#define FAREWELL_NS (3 * NS_PER_SECOND)
#define LOSS_NOTE_INTERVAL_NS (600 * NS_PER_SECOND)
#define MIN_REQUEST_BYTES (4 << 10)
#define PUSHER_NICE 10

struct pusher {
	const struct push_options *options;
	struct sender sender;
	struct daemon *daemon;
	struct thread thread;

	/* The thread's own. */
	struct position position;
	int position_fd;
	size_t max_request_bytes;
	bool position_unsaved, noted_depth;
	uint64_t unnoted_refusals, next_refusal_note_ns;
	struct answer refusal; /* the latest */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct piece newest;
	uint64_t windows_done; /* the number of the last */
	bool stopping;
};

int pusher_open(const struct push_options *options, uint64_t window_ns, struct pusher **ret,
		struct error *err)
{
	if (!options->url)
		return 0;

	auto_free(pusher) struct pusher *pusher = xmalloc(sizeof(*pusher));

	*pusher = (struct pusher){ .options = options,
				   .sender = { .url = options->url,
					       .window_ns = window_ns,
					       .stop_fd = eventfd(0, EFD_CLOEXEC) },
				   .position_fd = -1,
				   .max_request_bytes = options->format == PUSH_OTLP
								? OTLP_REQUEST_BYTES
								: MAX_REQUEST_BYTES,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER };
	if (pusher->sender.stop_fd < 0)
		return error_from_errno(err, "cannot create an eventfd");
	if (push_client_open(options, &pusher->sender.client, err) < 0)
		return -1;
	*ret = take(pusher);
	return 0;
}

static uint64_t windows_waiting(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->lock);

	uint64_t waiting = MAX(pusher->newest.last, pusher->windows_done) - pusher->windows_done;

	pthread_mutex_unlock(&pusher->lock);
	return waiting;
}

static void move_to(struct pusher *pusher, struct position position)
{
	bool unsaved = position_save(pusher->position_fd, &position) < 0;

	if (unsaved && !pusher->position_unsaved)
		note("cannot write %s/" POSITION_FILE ": %s; a restart may repeat or skip pushes",
		     daemon_store(pusher->daemon)->path, strerror(errno));
	pusher->position_unsaved = unsaved;
	pusher->position = position;
	daemon_hold_windows(pusher->daemon, position.window);
}

static void finish_windows(struct pusher *pusher, uint64_t last)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->windows_done = last;
	pthread_mutex_unlock(&pusher->lock);
	move_to(pusher, (struct position){ .window = last + 1 });
}

static void skip_windows(struct pusher *pusher, uint64_t last, const char *reason)
{
	note("%" PRIu64 " windows will not be pushed: %s", last + 1 - pusher->position.window,
	     reason);
	finish_windows(pusher, last);
}

static void note_further_refusals(struct pusher *pusher)
{
	if (pusher->unnoted_refusals)
		note("%s refused %" PRIu64 " more windows, the last with %s", pusher->sender.url,
		     take_leaving(pusher->unnoted_refusals, 0), pusher->refusal.reason);
}

/* After a long outage the server refuses thousands as too old. */
static void note_refusal(struct pusher *pusher, const struct piece *piece, uint64_t samples)
{
	if (monotonic_ns() < pusher->next_refusal_note_ns) {
		pusher->unnoted_refusals += piece->last + 1 - piece->first;
		return;
	}
	note_further_refusals(pusher);
	note("%s refused %s%" PRIu64 " samples of %s, which stay only in the store: %s",
	     pusher->sender.url, pusher->refusal.is_partial ? "some of " : "", samples,
	     span_text(piece->span).text, pusher->refusal.reason);
	pusher->next_refusal_note_ns = monotonic_ns() + LOSS_NOTE_INTERVAL_NS;
}

/* Sends the next part of the window's current event, and moves past it if that is settled. */
static struct answer send_part(struct pusher *pusher, const struct profile *window,
			       uint64_t *samples)
{
	struct position next = pusher->position;
	struct request request =
		request_make(window, &next, pusher->options, pusher->max_request_bytes);
	auto_mem char *body = request.body;
	struct answer answer =
		sender_send(&pusher->sender, &request, window->start_time_ns + window->duration_ns);

	if (answer.verdict == VERDICT_TOO_LARGE && request.entries > 1 &&
	    request.plain_bytes / 2 >= MIN_REQUEST_BYTES) {
		pusher->max_request_bytes = request.plain_bytes / 2;
		return answer;
	}
	if (answer.verdict == VERDICT_UNAVAILABLE)
		return answer;
	if (answer.verdict != VERDICT_ACCEPTED)
		answer.verdict = VERDICT_REJECTED;
	next.entry += request.entries;
	next.part++;
	if (next.entry == window->events[next.event].sample_count)
		next = (struct position){ .window = next.window, .event = next.event + 1 };
	move_to(pusher, next);
	*samples = request.samples;
	return answer;
}

static bool has_more(const struct profile_event *event, uint64_t entry)
{
	return entry < event->sample_count || (!entry && event->loss_count);
}

/* Returns false if the daemon stops first. */
static bool send_window(struct pusher *pusher, const struct piece *piece,
			const struct profile *window)
{
	struct position *at = &pusher->position;
	uint64_t samples = 0, refused_samples = 0;
	bool refused = false;

	while (at->event < window->event_count) {
		if (!has_more(&window->events[at->event], at->entry) ||
		    repeats_earlier_event(window, at->event)) {
			*at = (struct position){ .window = at->window, .event = at->event + 1 };
			continue;
		}

		struct answer answer = send_part(pusher, window, &samples);

		if (answer.verdict == VERDICT_UNAVAILABLE)
			break;
		if (answer.verdict == VERDICT_REJECTED) {
			refused = true;
			refused_samples += samples;
			pusher->refusal = answer;
		}
	}
	if (refused)
		note_refusal(pusher, piece, refused_samples);
	if (at->event < window->event_count)
		return false;
	finish_windows(pusher, piece->last);
	return true;
}

static int read_window(struct pusher *pusher, const struct piece *piece, struct profile **ret,
		       struct error *err)
{
	auto_free(profile) struct profile *stored = NULL;
	bool cut = false;

	if (store_read(daemon_store(pusher->daemon), piece, &stored, err) < 0)
		return -1;
	*ret = pusher->options->format == PUSH_OTLP ? take(stored) : reshape_for_push(stored, &cut);
	if (cut && !take_leaving(pusher->noted_depth, true))
		note("Pyroscope takes %d frames, so deeper stacks are pushed under " TRUNCATED_NAME
		     "; the store has them whole",
		     MAX_PUSHED_DEPTH);
	return 0;
}

/* Fails with ECANCELED if the daemon stops first, and with ENOENT if the piece is gone. */
static int send_piece(struct pusher *pusher, const struct piece *piece, struct error *err)
{
	auto_free(profile) struct profile *window = NULL;
	const struct position *at = &pusher->position;
	bool begun = at->event || at->entry;

	if (piece->first > at->window)
		skip_windows(pusher, piece->first - 1, "they are no longer in the store");
	else if (piece->first < at->window || (begun && piece->first < piece->last)) {
		skip_windows(pusher, piece->last, "they were merged with samples that were pushed");
		return 0;
	}
	if (!read_window(pusher, piece, &window, err))
		return send_window(pusher, piece, window) ? 0
							  : error_set(err, ECANCELED, "stopped");
	/* To wait for an upgrade would hold back all later windows too. */
	if (err->code != EBADMSG && err->code != ENOTSUP)
		return -1;
	skip_windows(pusher, piece->last, err->message);
	return 0;
}

/* Up to and including `newest`. */
static int catch_up(struct pusher *pusher, const struct piece *newest, struct error *err)
{
	auto_vector piece_list pieces = { 0 };

	/* Listing a week's files costs more than a push. */
	if (newest->first == pusher->position.window) {
		int result = send_piece(pusher, newest, err);

		if (!result || err->code != ENOENT)
			return result;
	}
	if (store_list(daemon_store(pusher->daemon), ALL_TIME, &pieces, err) < 0)
		return -1;
	vector_for_each(piece, &pieces) {
		if (push_client_past_deadline(pusher->sender.client))
			return error_set(err, ECANCELED, "stopped");
		if (piece->last >= pusher->position.window && piece->first <= newest->last &&
		    send_piece(pusher, piece, err) < 0)
			return err->code == ENOENT ? 0 : -1;
	}
	if (pusher->position.window <= newest->last)
		skip_windows(pusher, newest->last, "they are no longer in the store");
	return 0;
}

static bool wait_for_window(struct pusher *pusher, struct piece *newest)
{
	pthread_mutex_lock(&pusher->lock);
	while (pusher->newest.last < pusher->position.window && !pusher->stopping)
		pthread_cond_wait(&pusher->changed, &pusher->lock);
	*newest = pusher->newest;
	pthread_mutex_unlock(&pusher->lock);
	return newest->last >= pusher->position.window;
}

static void *run(void *argument)
{
	struct pusher *pusher = argument;
	struct piece newest;
	struct error err;

	thread_step_back(PUSHER_NICE);
	while (wait_for_window(pusher, &newest)) {
		int result = catch_up(pusher, &newest, &err);

		fdatasync(pusher->position_fd);
		if (result < 0 && sender_stopping(&pusher->sender))
			break;
		if (result < 0)
			sender_back_off(&pusher->sender, &err);
		if (monotonic_ns() >= pusher->next_refusal_note_ns)
			note_further_refusals(pusher);
	}
	note_further_refusals(pusher);
	return NULL;
}

static void on_window(void *context, const struct profile *window __attribute__((unused)),
		      const struct piece *piece)
{
	struct pusher *pusher = context;

	if (!piece)
		return;
	pthread_mutex_lock(&pusher->lock);
	pusher->newest = *piece;
	pthread_cond_signal(&pusher->changed);
	pthread_mutex_unlock(&pusher->lock);
}

int pusher_start(struct pusher *pusher, struct daemon *daemon, struct error *err)
{
	if (!pusher)
		return 0;

	struct piece newest = daemon_newest_piece(daemon);

	pusher->daemon = daemon;
	pusher->position_fd =
		position_open(daemon_store(daemon), newest.last, &pusher->position, err);
	if (pusher->position_fd < 0)
		return -1;
	move_to(pusher, pusher->position);
	pthread_mutex_lock(&pusher->lock);
	pusher->newest = newest;
	pusher->windows_done = pusher->position.window - 1;
	pthread_mutex_unlock(&pusher->lock);
	if (newest.last >= pusher->position.window)
		note("catching up: %" PRIu64 " windows in the store were not pushed yet",
		     windows_waiting(pusher));
	daemon_subscribe(daemon, on_window, pusher);
	return thread_start(&pusher->thread, run, pusher, err);
}

static void stop(struct pusher *pusher)
{
	push_client_set_deadline(pusher->sender.client, monotonic_ns() + FAREWELL_NS);
	eventfd_write(pusher->sender.stop_fd, 1);
	pthread_mutex_lock(&pusher->lock);
	pusher->stopping = true;
	pthread_cond_signal(&pusher->changed);
	pthread_mutex_unlock(&pusher->lock);
	thread_join(&pusher->thread);

	uint64_t waiting = windows_waiting(pusher);

	if (waiting)
		note("%" PRIu64 " windows are not pushed yet: the next start will send them",
		     waiting);
}

void pusher_free(struct pusher *pusher)
{
	if (!pusher)
		return;
	if (pusher->thread.running)
		stop(pusher);
	push_client_free(pusher->sender.client);
	cleanup_fd(&pusher->sender.stop_fd);
	cleanup_fd(&pusher->position_fd);
	free(pusher);
}
