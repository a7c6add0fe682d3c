/* Runs until it is ended, under the thread name that it is given. */
#include "spin.h"
#include <sys/prctl.h>
#include <unistd.h>

static KEEP void heavy(void)
{
	SPIN(6);
}
static KEEP void light(void)
{
	SPIN(2);
}

static KEEP void outer(void)
{
	heavy();
	light();
}

int main(int argc, char **argv)
{
	if (argc > 1)
		prctl(PR_SET_NAME, argv[1]);
	for (;;) {
		outer();
		usleep(10000);
	}
}
