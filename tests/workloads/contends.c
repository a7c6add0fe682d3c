/* One thread waits in each way, for 100 ms or more, in a function named after it. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))
#define DELAY_US 150000

static pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t *heap_lock;
static pthread_barrier_t all_started;
static bool is_filled;
static int pipe_ends[2], sockets[2];
static volatile long sink;

#define WAITER(name, ...)                          \
	KEEP static void *name(void *unused)       \
	{                                          \
		char byte __attribute__((unused)); \
		__VA_ARGS__;                       \
		return unused;                     \
	}

WAITER(for_global_lock, pthread_mutex_lock(&accounts_lock))
WAITER(for_heap_lock, pthread_mutex_lock(heap_lock))
WAITER(for_pipe, sink = read(pipe_ends[0], &byte, 1))
WAITER(for_network, sink = read(sockets[0], &byte, 1))
WAITER(for_poll, poll(&(struct pollfd){ sockets[1], POLLIN, 0 }, 1, DELAY_US / 1000))
WAITER(for_timer, usleep(DELAY_US))

KEEP static void *for_condition(void *unused)
{
	pthread_mutex_lock(&queue_lock);
	while (!is_filled)
		pthread_cond_wait(&queue_filled, &queue_lock);
	pthread_mutex_unlock(&queue_lock);
	return unused;
}

KEEP static void be_child(void)
{
	_exit(usleep(2 * DELAY_US));
}

KEEP static void for_child(void)
{
	pid_t child = fork();

	if (!child)
		be_child();
	waitpid(child, NULL, 0);
}

KEEP static void slow_holder(void)
{
	pthread_mutex_unlock(&accounts_lock);
}

KEEP static void producer(void)
{
	pthread_mutex_lock(&queue_lock);
	is_filled = true;
	pthread_mutex_unlock(&queue_lock);
	pthread_cond_signal(&queue_filled);
}

static void *start(void *waiter)
{
	pthread_barrier_wait(&all_started);
	return ((void *(*)(void *))waiter)(NULL);
}

int main(void)
{
	void *const waiters[] = { for_global_lock, for_heap_lock, for_pipe,	for_network,
				  for_poll,	   for_timer,	  for_condition };
	enum {
		COUNT = sizeof(waiters) / sizeof(*waiters)
	};
	pthread_t threads[COUNT];

	heap_lock = calloc(1, sizeof(pthread_mutex_t));
	if (pipe(pipe_ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
		return 1;
	pthread_barrier_init(&all_started, NULL, COUNT + 1);
	pthread_mutex_lock(&accounts_lock);
	pthread_mutex_lock(heap_lock);
	for (int i = 0; i < COUNT; i++)
		pthread_create(&threads[i], NULL, start, waiters[i]);
	pthread_barrier_wait(&all_started);
	for_child();
	slow_holder();
	producer();
	pthread_mutex_unlock(heap_lock);
	sink = write(pipe_ends[1], "", 1) + write(sockets[1], "", 1);
	for (int i = 0; i < COUNT; i++)
		pthread_join(threads[i], NULL);
}
