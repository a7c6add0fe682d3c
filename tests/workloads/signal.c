/* 160 ms of work, and then 240 ms in a handler that interrupts it. */
#include "spin.h"
#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t waiting;

static KEEP void handler_work(void)
{
	SPIN(240);
}

static KEEP void on_signal(int sig __attribute__((unused)))
{
	if (waiting)
		handler_work();
	waiting = 0;
}

static KEEP void wait_for_signal(void)
{
	SPIN(155);
	for (waiting = 1; waiting;)
		;
}

int main(void)
{
	/* ITIMER_PROF would count ticks, which on a busy machine are off by a third. */
	struct itimerval often = { .it_value.tv_usec = 10000, .it_interval.tv_usec = 10000 };

	signal(SIGALRM, on_signal);
	setitimer(ITIMER_REAL, &often, NULL);
	wait_for_signal();
	return 0;
}
