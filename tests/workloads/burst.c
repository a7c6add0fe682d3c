/*
 * Works, sleeps, stalls in another function and works again, beside a thread that works for a tenth
 * of every 100 ms. Prints when each phase began and ended, in seconds since the epoch.
 */
#include "spin.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static KEEP void steady(int ms)
{
	SPIN(ms);
}

static KEEP void stall(int ms)
{
	SPIN(ms);
}

static KEEP void rest(int ms)
{
	usleep(1000 * ms);
}

static KEEP void *tick(void *unused)
{
	prctl(PR_SET_NAME, "ticker");
	for (;;) {
		SPIN(10);
		usleep(90000);
	}
	return unused;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	int ms = argc > 1 ? atoi(argv[1]) : 300;
	pthread_t ticker;

	pthread_create(&ticker, NULL, tick, NULL);
	steady(ms);

	double rested = now();

	rest(200);

	double stalled = now();

	stall(200);

	double recovered = now();

	steady(ms);
	printf("%f %f %f\n", rested, stalled, recovered);
	return 0;
}
