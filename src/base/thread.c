#include "base/thread.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

/* The default of 8 MiB would count against a limit on data, such as ulimit -d. */
#define HELPER_STACK_BYTES (1 << 20)

int thread_start(struct thread *thread, thread_body *run, void *context, struct error *err)
{
	int code = pthread_create(&thread->id, NULL, run, context);

	thread->running = !code;
	return code ? error_set(err, code, "cannot start a thread: %s", strerror(code)) : 0;
}

bool thread_start_helper(struct thread *thread, thread_body *run, void *context)
{
	sigset_t all, before;
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, HELPER_STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	thread->running = !pthread_create(&thread->id, &attributes, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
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
