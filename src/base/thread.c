#include "base/thread.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

int thread_start(struct thread *thread, thread_body *run, void *context, struct error *err)
{
	int code = pthread_create(&thread->id, NULL, run, context);

	thread->running = !code;
	return code ? error_set(err, code, "cannot start a thread: %s", strerror(code)) : 0;
}

bool thread_start_helper(struct thread *thread, thread_body *run, void *context)
{
	sigset_t all, before;
	struct error ignored;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	thread_start(thread, run, context, &ignored);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return thread->running;
}

void thread_join(struct thread *thread)
{
	if (thread->running)
		pthread_join(thread->id, NULL);
	thread->running = false;
}

/* On Linux a niceness is the thread's own. */
void thread_step_back(int niceness)
{
	if (getpriority(PRIO_PROCESS, 0) < niceness)
		setpriority(PRIO_PROCESS, 0, niceness);
}
