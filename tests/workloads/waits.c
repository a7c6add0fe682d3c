/*
 * Spends known shares of its elapsed time in known places, however busy the machine is.
 *
 *   waits mixed   one sleep of 50%, short naps for 25%, work for 25%; prints what each really took
 *   waits uneven  alternates naps of two lengths; prints what each kind really took
 *   waits vfork   waits 300 ms, uninterruptibly, for a child
 *   waits rivals  two threads work on one CPU
 *   waits echo    two threads pass a byte back and forth for half a second; prints how often
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return SPIN_NS(time);
}

#define FOR_MS(ms) for (long long end = now() + (ms)*1000000LL; now() < end;)

static KEEP void sleep_once(void)
{
	usleep(1000000);
}

static KEEP void nap_often(void)
{
	FOR_MS(500)
		usleep(100);
}

static KEEP void work(void)
{
	FOR_MS(500)
		BURN(100000);
}

static KEEP void short_nap(void)
{
	usleep(50);
}

static KEEP void long_nap(void)
{
	usleep(3000);
}

static long long time_of(void (*phase)(void))
{
	long long start = now();

	phase();
	return now() - start;
}

static void uneven(void)
{
	long long in_short = 0, in_long = 0;

	prctl(PR_SET_TIMERSLACK, 1);
	FOR_MS(1500) {
		for (int i = 0; i < 10; i++)
			in_short += time_of(short_nap);
		in_long += time_of(long_nap);
	}
	printf("%lld %lld\n", in_short, in_long);
}

static KEEP void wait_for_vfork(void)
{
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	if (!vfork()) {
		usleep(300000);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
}

static KEEP void *rival(void *unused)
{
	SPIN(200);
	return unused;
}

static void stay_on_this_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static int there[2], back[2];

static KEEP void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		;
	return unused;
}

static KEEP void call_out(void)
{
	char byte = 0;
	long calls = 0;

	FOR_MS(500)
		calls += write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;
	printf("%ld\n", calls);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (!strcmp(mode, "mixed")) {
		printf("%lld ", time_of(sleep_once));
		printf("%lld ", time_of(nap_often));
		printf("%lld\n", time_of(work));
	} else if (!strcmp(mode, "uneven")) {
		uneven();
	} else if (!strcmp(mode, "vfork")) {
		wait_for_vfork();
	} else if (!strcmp(mode, "rivals")) {
		stay_on_this_cpu();
		pthread_create(&thread, NULL, rival, NULL);
		rival(NULL);
		pthread_join(thread, NULL);
	} else if (!pipe(there) && !pipe(back)) {
		stay_on_this_cpu();
		pthread_create(&thread, NULL, echo, NULL);
		call_out();
	}
	return 0;
}
