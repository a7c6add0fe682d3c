#include "daemon/daemon.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/archiver.h"
#include "daemon/captures.h"
#include "store/times.h"

/* Less than this may be a pause between the readings of two clocks. */
#define MIN_STEP_NS (100 * (int64_t)NS_PER_MS)
/* Each capture makes two cuts, and a long window must not hoard them. */
#define MAX_CUTS_PER_WINDOW 256

struct daemon {
	uint64_t window_ns;
	struct history_writer *writer;
	struct archiver *archiver;
	struct captures *captures;

	cut_list open_window;
	int64_t step_before_window_ns;

	uint64_t last_cut_end_ns;	   /* by the clock as it was when that cut began */
	int64_t slept_ns, slept_in_cut_ns; /* the machine: since boot, and during that cut */
};

static int64_t time_asleep_ns(void)
{
	return clock_ns(CLOCK_BOOTTIME) - monotonic_ns();
}

int daemon_open(const struct daemon_options *options, struct daemon **ret, struct error *err)
{
	auto_free(daemon) struct daemon *daemon = xcalloc(1, sizeof(*daemon));

	daemon->window_ns = options->window_ns;
	daemon->slept_ns = time_asleep_ns();
	if (history_writer_open(options->store, options->limits, &daemon->writer, err) < 0 ||
	    captures_open(&daemon->captures, err) < 0)
		return -1;
	daemon->archiver = archiver_new(daemon->writer, options->limits.retain_ns);
	*ret = take(daemon);
	return 0;
}

void daemon_free(struct daemon *daemon)
{
	if (!daemon)
		return;
	cuts_clear(&daemon->open_window);
	archiver_free(daemon->archiver);
	captures_free(daemon->captures);
	history_writer_free(daemon->writer);
	free(daemon);
}

void daemon_subscribe(struct daemon *daemon, window_subscriber *subscriber, void *context)
{
	archiver_subscribe(daemon->archiver, subscriber, context);
}

const struct store *daemon_store(const struct daemon *daemon)
{
	return history_writer_store(daemon->writer);
}

struct piece daemon_newest_piece(const struct daemon *daemon)
{
	return history_writer_newest(daemon->writer);
}

void daemon_hold_windows(struct daemon *daemon, uint64_t first)
{
	history_writer_hold(daemon->writer, first);
}

uint64_t daemon_window_ns(const struct daemon *daemon)
{
	return daemon->window_ns;
}

struct daemon_totals daemon_totals(struct daemon *daemon)
{
	return archiver_totals(daemon->archiver);
}

int daemon_capture(struct daemon *daemon, const struct capture_order *order, struct profile **ret,
		   struct error *err)
{
	return captures_wait(daemon->captures, order, ret, err);
}

static void close_window(struct daemon *daemon)
{
	if (daemon->open_window.size)
		archiver_submit(daemon->archiver, &daemon->open_window,
				take_leaving(daemon->step_before_window_ns, 0));
}

/* A cut's length is by the monotonic clock, so a jump shows between its end and the next start. */
static void follow_clock(struct daemon *daemon, const struct profile *profile)
{
	int64_t jump_ns =
		profile->start_time_ns - (daemon->last_cut_end_ns ?: profile->start_time_ns);
	int64_t step_ns = jump_ns - daemon->slept_in_cut_ns;
	int64_t slept_ns = time_asleep_ns();

	if (llabs(jump_ns) >= MIN_STEP_NS)
		close_window(daemon);
	if (llabs(jump_ns) >= MIN_STEP_NS && llabs(step_ns) >= MIN_STEP_NS) {
		note("the clock was set %s by %s: the history has %s there",
		     step_ns > 0 ? "ahead" : "back", duration_text(llabs(step_ns)).text,
		     step_ns > 0 ? "a gap" : "two records of the same time");
		daemon->step_before_window_ns = step_ns;
	}
	daemon->last_cut_end_ns = profile->start_time_ns + profile->duration_ns;
	daemon->slept_in_cut_ns = slept_ns - daemon->slept_ns;
	daemon->slept_ns = slept_ns;
}

static struct cut *add_cut(struct daemon *daemon, struct profile *profile)
{
	struct cut *cut = cut_new(profile);

	follow_clock(daemon, profile);
	vector_push(&daemon->open_window, cut);
	return cut;
}

/* Windows end at round times, so that a span such as 03:10 to 03:15 is made of whole ones. */
static uint64_t end_of_window(uint64_t window_ns)
{
	uint64_t left_ns = window_ns - clock_ns(CLOCK_REALTIME) % window_ns;

	return monotonic_ns() + left_ns;
}

static void cut_windows(struct daemon *daemon, struct recorder *recorder, int wake_fd, int stop_fd)
{
	uint64_t window_end_ns = end_of_window(daemon->window_ns);

	for (;;) {
		uint64_t deadline_ns = MIN(window_end_ns, captures_next_cut(daemon->captures));
		enum recorder_pause pause = recorder_run(recorder, deadline_ns, wake_fd);

		if (pause == RECORDER_TARGETS_EXITED ||
		    poll(&(struct pollfd){ .fd = stop_fd, .events = POLLIN }, 1, 0) > 0)
			return;
		if (pause == RECORDER_WOKEN)
			continue;

		uint64_t now_ns = monotonic_ns();

		captures_offer(daemon->captures, add_cut(daemon, recorder_cut(recorder)), now_ns);
		if (now_ns >= window_end_ns || daemon->open_window.size >= MAX_CUTS_PER_WINDOW) {
			close_window(daemon);
			window_end_ns = end_of_window(daemon->window_ns);
		}
	}
}

static int watch(int epoll_fd, int fd)
{
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

int daemon_run(struct daemon *daemon, struct recorder *recorder, int stop_fd, struct error *err)
{
	auto_close int wake_fd = epoll_create1(EPOLL_CLOEXEC);
	int result;

	if (wake_fd < 0 || watch(wake_fd, stop_fd) < 0 ||
	    watch(wake_fd, captures_fd(daemon->captures)) < 0)
		result = error_from_errno(err, "cannot wait for signals");
	else
		result = archiver_start(daemon->archiver, err);
	if (!result)
		cut_windows(daemon, recorder, wake_fd, stop_fd);
	captures_cancel(daemon->captures);
	return result;
}

int daemon_finish(struct daemon *daemon, struct profile *last_cut, struct error *err)
{
	add_cut(daemon, last_cut);
	close_window(daemon);
	return archiver_finish(daemon->archiver, err);
}
