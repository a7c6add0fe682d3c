/* Linked into the programs under SANITIZE=thread, for the locks that TSan cannot see. */
#include <pthread.h>

#include "base/clock.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const char *__tsan_default_suppressions(void);

/* glibc guards its time zone with a lock of its own. */
const char *__tsan_default_suppressions(void)
{
	return "race:tzset_internal\n";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static uint64_t nanoseconds(const struct timespec *time)
{
	return time->tv_sec * NS_PER_SECOND + time->tv_nsec;
}

/* The TSan of clang 14 knows only pthread_mutex_timedlock(). */
int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clockid,
			    const struct timespec *abstime)
{
	struct timespec now, real;

	clock_gettime(clockid, &now);
	clock_gettime(CLOCK_REALTIME, &real);
	real = timespec_of(nanoseconds(&real) + nanoseconds(abstime) - nanoseconds(&now));
	return pthread_mutex_timedlock(mutex, &real);
}
