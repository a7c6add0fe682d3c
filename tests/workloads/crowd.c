/* Starts 2,000 idle threads and says so. The last one works for 100 ms for each line on stdin. */
#include "spin.h"
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *idle(void *unused)
{
	pause();
	return unused;
}

static KEEP void *last_thread(void *unused)
{
	for (char byte; dprintf(STDOUT_FILENO, "ready\n") && read(STDIN_FILENO, &byte, 1) == 1;)
		SPIN(100);
	return unused;
}

int main(void)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	for (int left = 2000; left >= 0; left--) {
		if (pthread_create(&thread, &small, left ? idle : last_thread, NULL))
			errx(1, "cannot start a thread");
	}
	return pthread_join(thread, NULL);
}
