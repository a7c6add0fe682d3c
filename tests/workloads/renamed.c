/* usage: renamed NAME... Works for 50 ms under each thread name. */
#include "spin.h"
#include <sys/prctl.h>

KEEP void work(void)
{
	SPIN(50);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		prctl(PR_SET_NAME, argv[i]);
		work();
	}
	return 0;
}
