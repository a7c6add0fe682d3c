/* A child that runs straight on top of the C library's clone(). */
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "spin.h"

static KEEP int child_work(void *unused)
{
	SPIN(150);
	return unused != NULL;
}

int main(void)
{
	static char stack[65536] __attribute__((aligned(16)));

	return waitpid(clone(child_work, stack + sizeof(stack), SIGCHLD, NULL), NULL, 0) < 0;
}
