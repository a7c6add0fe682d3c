#include "serve/clients.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"

#define NEVER UINT64_MAX
/* The other places are for those who ask, and for those cut off whose threads have yet to end. */
#define MAX_SILENT (MAX_CLIENTS / 3)
/* A refusal must get through when the memory is taken. */
#define ALWAYS_ALLOWED_BYTES 4096

struct clients {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct client places[MAX_CLIENTS];
	atomic_size_t answer_bytes;
	atomic_bool stopping;
};

#define for_each_place(client, clients)                                                           \
	for (struct client *client = (clients)->places; client < (clients)->places + MAX_CLIENTS; \
	     client++)

struct clients *clients_new(void)
{
	struct clients *clients = xmalloc(sizeof(*clients));

	*clients = (struct clients){ .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER };
	return clients;
}

void clients_free(struct clients *clients)
{
	free(clients);
}

/* With the lock held. Its thread wakes, and ends; the kernel drops what was still to be sent. */
static void cut_off(struct client *client)
{
	setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		   sizeof(struct linger));
	shutdown(client->fd, SHUT_RDWR);
	client->deadline_ns = NEVER;
}

void clients_watch(struct clients *clients)
{
	pthread_mutex_lock(&clients->lock);
	while (!clients->stopping) {
		uint64_t now_ns = monotonic_ns(), next_ns = now_ns + 86400 * NS_PER_SECOND;

		for_each_place(client, clients)
		{
			if (client->all && client->deadline_ns <= now_ns)
				cut_off(client);
			if (client->all)
				next_ns = MIN(next_ns, client->deadline_ns);
		}

		struct timespec next = timespec_of(next_ns);

		pthread_cond_clockwait(&clients->changed, &clients->lock, CLOCK_MONOTONIC, &next);
	}
	pthread_mutex_unlock(&clients->lock);
}

void clients_stop(struct clients *clients)
{
	pthread_mutex_lock(&clients->lock);
	clients->stopping = true;
	pthread_cond_signal(&clients->changed);
	pthread_mutex_unlock(&clients->lock);
}

struct client *client_arrive(struct clients *clients, int fd)
{
	struct client *place = NULL, *oldest = NULL;
	size_t silent = 0;

	pthread_mutex_lock(&clients->lock);
	for_each_place(client, clients)
	{
		if (!client->all) {
			place = client;
		} else if (!client->has_asked && client->deadline_ns != NEVER &&
			   poll(&(struct pollfd){ client->fd, POLLIN, 0 }, 1, 0) <= 0) {
			silent++;
			if (!oldest || client->deadline_ns < oldest->deadline_ns)
				oldest = client;
		}
	}
	if (oldest && silent >= MAX_SILENT)
		cut_off(oldest);
	if (place)
		*place = (struct client){ .all = clients,
					  .fd = fd,
					  .deadline_ns = monotonic_ns() +
							 REQUEST_SECONDS * NS_PER_SECOND };
	pthread_cond_signal(&clients->changed);
	pthread_mutex_unlock(&clients->lock);
	return place;
}

static void drop_answer(struct client *client)
{
	client->all->answer_bytes -= client->answer.size;
	vector_deinit(&client->answer);
}

void client_leave(struct client *client)
{
	if (!client)
		return;

	struct clients *clients = client->all;

	drop_answer(client);
	pthread_mutex_lock(&clients->lock);
	client->all = NULL;
	pthread_mutex_unlock(&clients->lock);
}

static void set_deadline(struct client *client, uint64_t deadline_ns)
{
	pthread_mutex_lock(&client->all->lock);
	client->has_asked = true;
	client->deadline_ns = deadline_ns;
	pthread_cond_signal(&client->all->changed);
	pthread_mutex_unlock(&client->all->lock);
}

void client_has_asked(struct client *client)
{
	set_deadline(client, NEVER);
}

void client_is_answered(struct client *client)
{
	set_deadline(client, monotonic_ns() + ANSWER_SECONDS * NS_PER_SECOND);
}

bool client_is_there(const struct client *client)
{
	return !client->all->stopping &&
	       poll(&(struct pollfd){ .fd = client->fd, .events = POLLRDHUP }, 1, 0) <= 0;
}

static ssize_t append(void *cookie, const char *bytes, size_t size)
{
	struct client *client = cookie;
	size_t new_size = client->answer.size + size;

	if (atomic_fetch_add(&client->all->answer_bytes, size) + size > MAX_ANSWER_BYTES &&
	    new_size > ALWAYS_ALLOWED_BYTES) {
		client->all->answer_bytes -= size;
		return 0;
	}
	vector_reserve(&client->answer, new_size);
	memcpy(client->answer.items + client->answer.size, bytes, size);
	client->answer.size = new_size;
	return size;
}

FILE *client_open_answer(struct client *client)
{
	drop_answer(client);
	return must_have(fopencookie(client, "w", (cookie_io_functions_t){ .write = append }));
}
