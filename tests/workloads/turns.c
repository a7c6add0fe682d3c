/*
 * usage: turns THREADS. Prints a line once they all wait. After a byte or the end of stdin each
 * works for about 0.6 ms, one at a time so as not to starve the machine, and waits again. Then it
 * prints the nanoseconds that they worked, and exits at the end of stdin.
 */
#include "spin.h"
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define STACK_BYTES (256 << 10)
#define WORK_NS 600000

static sem_t turn, done;
static long long worked_ns;

static KEEP void wait_for_turn(void)
{
	sem_post(&done);
	sem_wait(&turn);
}

static KEEP void take_turn(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	do {
		BURN(100000);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while (SPIN_NS(now) - SPIN_NS(start) < WORK_NS);
	worked_ns += SPIN_NS(now) - SPIN_NS(start);
}

static KEEP void rest(void)
{
	sem_post(&done);
	pause();
}

static KEEP void *member(void *unused)
{
	wait_for_turn();
	take_turn();
	rest();
	return unused;
}

int main(int argc, char **argv)
{
	int count = argc > 1 ? atoi(argv[1]) : 1;
	pthread_attr_t small;
	pthread_t thread;

	sem_init(&turn, 0, 0);
	sem_init(&done, 0, 0);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	for (int i = 0; i < count; i++) {
		if (pthread_create(&thread, &small, member, NULL))
			errx(1, "cannot start thread %d", i);
		sem_wait(&done);
	}
	dprintf(STDOUT_FILENO, "ready\n");
	getchar();
	for (int i = 0; i < count; i++) {
		sem_post(&turn);
		sem_wait(&done);
	}
	dprintf(STDOUT_FILENO, "%lld\n", worked_ns);
	while (getchar() != EOF)
		;
	return 0;
}
