/* glibc's clone() has no CFI around its system call, where both the parent and the child are. */
#include "spin.h"
#include <err.h>
#include <pthread.h>

static void *do_nothing(void *unused)
{
	return unused;
}

static KEEP void start_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, do_nothing, NULL))
		errx(1, "pthread_create");
	pthread_join(thread, NULL);
}

int main(void)
{
	REPEAT_FOR(150, start_thread());
	return 0;
}
