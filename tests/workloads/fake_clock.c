/* For LD_PRELOAD: the wall clock is ahead by the seconds that the symlink $FAKE_CLOCK points to. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *now)
{
	char seconds[32] = "";
	int result = (int)syscall(SYS_clock_gettime, clock, now);

	if (clock == CLOCK_REALTIME &&
	    readlink(getenv("FAKE_CLOCK") ?: "", seconds, sizeof(seconds) - 1) > 0)
		now->tv_sec += strtol(seconds, NULL, 10);
	return result;
}
