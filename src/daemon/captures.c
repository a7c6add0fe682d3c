#include "daemon/captures.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"

#define GLANCE_NS (250 * NS_PER_MS)

enum request_state {
	REQUEST_FREE,
	REQUEST_WAITING,
	REQUEST_RUNNING,
	REQUEST_DONE,
};

struct capture_request {
	enum request_state state;
	uint64_t duration_ns, end_ns;
	cut_list cuts;
};

struct captures {
	int fd;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct capture_request requests[MAX_CAPTURES];
	bool cancelled;
};

#define for_each_request(request, captures)                          \
	for (struct capture_request *request = (captures)->requests; \
	     request < (captures)->requests + MAX_CAPTURES; request++)

int captures_open(struct captures **ret, struct error *err)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return error_from_errno(err, "cannot create an eventfd");
	*ret = xmalloc(sizeof(**ret));
	**ret = (struct captures){ .fd = fd,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER };
	return 0;
}

void captures_free(struct captures *captures)
{
	if (!captures)
		return;
	close(captures->fd);
	free(captures);
}

int captures_fd(const struct captures *captures)
{
	return captures->fd;
}

/* Lets go of the lock meanwhile. Returns whether the profile is still wanted. */
static bool wait_a_while(struct captures *captures, const struct capture_order *order)
{
	struct timespec end = timespec_of(monotonic_ns() + GLANCE_NS);

	pthread_cond_clockwait(&captures->changed, &captures->lock, CLOCK_MONOTONIC, &end);
	pthread_mutex_unlock(&captures->lock);

	bool wanted = !order->is_wanted || order->is_wanted(order->context);

	pthread_mutex_lock(&captures->lock);
	return wanted;
}

/* With the lock held. The cuts are the caller's even on failure. */
static int gather(struct captures *captures, const struct capture_order *order, cut_list *cuts,
		  struct error *err)
{
	bool wanted = true;

	for_each_request(request, captures)
	{
		if (request->state != REQUEST_FREE)
			continue;
		*request = (struct capture_request){ .state = REQUEST_WAITING,
						     .duration_ns = order->duration_ns };
		eventfd_write(captures->fd, 1);
		while (request->state != REQUEST_DONE && !captures->cancelled && wanted)
			wanted = wait_a_while(captures, order);
		*cuts = request->cuts;
		if (take_leaving(request->state, REQUEST_FREE) != REQUEST_DONE)
			return error_set(err, ECANCELED,
					 captures->cancelled ? "the daemon is stopping"
							     : "the request was given up");
		return 0;
	}
	return error_set(err, EBUSY, "%d profiles are being taken already: try again later",
			 MAX_CAPTURES);
}

int captures_wait(struct captures *captures, const struct capture_order *order,
		  struct profile **ret, struct error *err)
{
	__attribute__((cleanup(cuts_clear))) cut_list cuts = { 0 };

	pthread_mutex_lock(&captures->lock);

	int result = gather(captures, order, &cuts, err);

	pthread_mutex_unlock(&captures->lock);
	return result < 0 ? -1 : cuts_add_up(&cuts, ret, err);
}

uint64_t captures_next_cut(struct captures *captures)
{
	uint64_t next_ns = UINT64_MAX;

	eventfd_read(captures->fd, &(eventfd_t){ 0 });
	pthread_mutex_lock(&captures->lock);
	for_each_request(request, captures)
	{
		if (request->state == REQUEST_WAITING || request->state == REQUEST_RUNNING)
			next_ns = MIN(next_ns, request->end_ns);
	}
	pthread_mutex_unlock(&captures->lock);
	return next_ns;
}

void captures_offer(struct captures *captures, struct cut *cut, uint64_t cut_ns)
{
	pthread_mutex_lock(&captures->lock);
	for_each_request(request, captures)
	{
		if (request->state == REQUEST_WAITING) {
			request->state = REQUEST_RUNNING;
			request->end_ns = cut_ns + request->duration_ns;
		} else if (request->state == REQUEST_RUNNING) {
			vector_push(&request->cuts, cut_hold(cut));
			if (cut_ns >= request->end_ns)
				request->state = REQUEST_DONE;
		}
	}
	pthread_cond_broadcast(&captures->changed);
	pthread_mutex_unlock(&captures->lock);
}

void captures_cancel(struct captures *captures)
{
	pthread_mutex_lock(&captures->lock);
	captures->cancelled = true;
	pthread_cond_broadcast(&captures->changed);
	pthread_mutex_unlock(&captures->lock);
}
