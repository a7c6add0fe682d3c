#include "spin.h"
#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t done;

static KEEP void handler_work(void)
{
	SPIN(240);
}

static KEEP void on_signal(int sig)
{
	handler_work();
	done = sig;
}

static KEEP void wait_for_signal(void)
{
	while (!done)
		;
}

int main(void)
{
	struct itimerval after_cpu = { .it_value.tv_usec = 160000 };

	signal(SIGPROF, on_signal);
	setitimer(ITIMER_PROF, &after_cpu, NULL);
	wait_for_signal();
	return 0;
}
