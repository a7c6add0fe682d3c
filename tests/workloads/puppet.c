/*
 * Prints the id of its second thread, then obeys letters on stdin and answers each with a line.
 * All but `s` do 100 ms of work: m in the main thread, o in the second, t in a new one, f in a
 * child process. s sleeps for 200 ms.
 */
#include "spin.h"
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static KEEP void main_work(void)
{
	SPIN(100);
}
static KEEP void old_thread_work(void)
{
	SPIN(100);
}
static KEEP void child_work(void)
{
	SPIN(100);
}

static KEEP void *new_thread_work(void *unused)
{
	SPIN(100);
	return unused;
}

static KEEP void *old_thread(void *barrier)
{
	dprintf(STDOUT_FILENO, "%d\n", gettid());
	for (;;) {
		pthread_barrier_wait(barrier);
		old_thread_work();
		pthread_barrier_wait(barrier);
	}
	return NULL;
}

int main(void)
{
	static pthread_barrier_t barrier;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, old_thread, &barrier);
	for (char order; read(STDIN_FILENO, &order, 1) == 1; dprintf(STDOUT_FILENO, "done\n")) {
		switch (order) {
		case 'm':
			main_work();
			break;
		case 'o':
			pthread_barrier_wait(&barrier);
			pthread_barrier_wait(&barrier);
			break;
		case 't':
			pthread_create(&thread, NULL, new_thread_work, NULL);
			pthread_join(thread, NULL);
			break;
		case 'f':
			if (!fork()) {
				child_work();
				_exit(0);
			}
			wait(NULL);
			break;
		default:
			usleep(200000);
		}
	}
	return 0;
}
