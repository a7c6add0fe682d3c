#include "spin.h"
#include <err.h>
#include <pthread.h>
#include <sys/prctl.h>

static KEEP void semicolon_work(void)
{
	SPIN(160);
}
static KEEP void space_work(void)
{
	SPIN(120);
}
static KEEP void newline_work(void)
{
	SPIN(120);
}

static struct job {
	const char *name;
	void (*work)(void);
	pthread_t thread;
} jobs[] = {
	{ .name = "semi;colon", .work = semicolon_work },
	{ .name = "pool worker 42", .work = space_work },
	{ .name = "new\nline", .work = newline_work },
};

static KEEP void *thread_main(void *arg)
{
	struct job *job = arg;

	prctl(PR_SET_NAME, job->name);
	job->work();
	return NULL;
}

int main(void)
{
	for (int i = 0; i < 3; i++)
		if (pthread_create(&jobs[i].thread, NULL, thread_main, &jobs[i]))
			errx(1, "pthread_create");
	for (int i = 0; i < 3; i++)
		pthread_join(jobs[i].thread, NULL);
	return 0;
}
