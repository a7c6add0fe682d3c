#include "base/timed_thread.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"

struct timed_thread {
	struct thread thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	void *context;
	timed_call *destroy;
	timed_call *call; /* until it has returned */
	bool is_stopping;
	bool is_abandoned; /* the thread frees it */
};

static void release(struct timed_thread *thread)
{
	thread->destroy(thread->context);
	pthread_cond_destroy(&thread->changed);
	pthread_mutex_destroy(&thread->lock);
	free(thread);
}

static void *run(void *context)
{
	struct timed_thread *thread = context;

	pthread_mutex_lock(&thread->lock);
	while (!thread->is_stopping) {
		timed_call *call = thread->call;

		if (!call) {
			pthread_cond_wait(&thread->changed, &thread->lock);
			continue;
		}
		pthread_mutex_unlock(&thread->lock);
		call(thread->context);
		pthread_mutex_lock(&thread->lock);
		thread->call = NULL;
		pthread_cond_signal(&thread->changed);
	}

	bool is_abandoned = thread->is_abandoned;

	pthread_mutex_unlock(&thread->lock);
	if (is_abandoned)
		release(thread);
	return NULL;
}

struct timed_thread *timed_thread_new(void *context, timed_call *destroy)
{
	struct timed_thread *thread = xmalloc(sizeof(*thread));

	*thread = (struct timed_thread){ .context = context, .destroy = destroy };
	pthread_mutex_init(&thread->lock, NULL);
	pthread_cond_init(&thread->changed, NULL);
	thread_start_helper(&thread->thread, run, thread);
	return thread;
}

void timed_thread_free(struct timed_thread *thread)
{
	pthread_mutex_lock(&thread->lock);

	bool is_running = thread->call;

	if (is_running)
		pthread_detach(thread->thread.id);
	thread->is_abandoned = is_running;
	thread->is_stopping = true;
	pthread_cond_signal(&thread->changed);
	pthread_mutex_unlock(&thread->lock);
	if (is_running)
		return;
	thread_join(&thread->thread);
	release(thread);
}

bool timed_thread_call(struct timed_thread *thread, timed_call *call, uint64_t *wait_ns)
{
	uint64_t deadline_ns = monotonic_ns() + *wait_ns;
	const struct timespec deadline = timespec_of(deadline_ns);

	if (!thread->thread.running) {
		call(thread->context);
		return true;
	}
	pthread_mutex_lock(&thread->lock);
	thread->call = call;
	pthread_cond_signal(&thread->changed);
	while (thread->call &&
	       !pthread_cond_clockwait(&thread->changed, &thread->lock, CLOCK_MONOTONIC, &deadline))
		;

	bool is_over = !thread->call;

	pthread_mutex_unlock(&thread->lock);

	uint64_t now_ns = monotonic_ns();

	*wait_ns = deadline_ns - MIN(now_ns, deadline_ns);
	return is_over;
}

bool timed_thread_is_running(struct timed_thread *thread)
{
	pthread_mutex_lock(&thread->lock);

	bool is_running = thread->call;

	pthread_mutex_unlock(&thread->lock);
	return is_running;
}
