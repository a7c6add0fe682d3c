// Calls with known counts, arguments and times. Prints how long some of them took.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fcntl.h>
#include <pthread.h>
#include <stdexcept>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))

static volatile long sink;
static jmp_buf landing;

namespace shop
{
template <typename Key, typename Value> struct cart {
	KEEP static void add(Key key)
	{
		sink = key;
	}
};
} // namespace shop

extern "C" {

KEEP void order(int amount, const char *customer)
{
	sink = amount + customer[0];
}

KEEP void order_twice()
{
	sink = 2;
}

KEEP void small_orders()
{
	for (int i = 0; i < 300; i++) {
		order(i % 3 - 1, "alice");
		STAP_PROBE2(shop, sale, 7, sink);
	}
}

KEEP void large_orders()
{
	for (int i = 0; i < 100; i++) {
		order(1000 + i, i % 2 ? "bob" : "barbara");
		STAP_PROBE2(shop, sale, i, -i);
		shop::cart<int, long>::add(i);
	}
	order_twice();
	order_twice();
}

KEEP void writes()
{
	static char bytes[5000];
	int fd = open("/dev/null", O_WRONLY);

	for (int i = 1; i <= 50; i++)
		sink = write(fd, bytes, 100 * i);
	close(fd);
}

static long now_ns()
{
	timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

enum ending {
	RETURNS,
	THROWS,
	JUMPS,
	EXITS
};

KEEP long serve(int microseconds, int depth, ending how)
{
	if (microseconds)
		usleep(microseconds);
	if (depth)
		sink = serve(microseconds, depth - 1, how);
	if (how == THROWS)
		throw std::runtime_error("refused");
	if (how == JUMPS)
		longjmp(landing, 1);
	if (how == EXITS)
		pthread_exit(nullptr);
	return sink;
}

KEEP void quick_calls()
{
	for (int i = 0; i < 200; i++)
		sink = serve(0, 0, RETURNS);
}

KEEP void slow_calls()
{
	for (int i = 0; i < 4; i++)
		sink = serve(100000, 0, RETURNS);
}

KEEP void recursive_call()
{
	sink = serve(5000, 9, RETURNS);
}

KEEP void abandoned_calls()
{
	pthread_t thread;

	try {
		serve(0, 2, THROWS);
	} catch (const std::runtime_error &) {
		sink = 0;
	}
	if (!setjmp(landing))
		serve(0, 0, JUMPS);
	pthread_create(
		&thread, nullptr, [](void *) { return (void *)serve(0, 0, EXITS); }, nullptr);
	pthread_join(thread, nullptr);
}

// These end in jumps: to another function here, and to the C library.
#pragma GCC push_options
#pragma GCC optimize("optimize-sibling-calls")
KEEP long relay_last()
{
	usleep(2000);
	return sink;
}

KEEP long relay(const char *text)
{
	return text ? strlen(text) : relay_last();
}
#pragma GCC pop_options
}

static void run_timed(void (*calls)())
{
	long start = now_ns();

	calls();
	printf("%ld\n", now_ns() - start);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "timed")) {
		run_timed(slow_calls);
		run_timed(recursive_call);
		abandoned_calls();
		quick_calls();
		for (int i = 0; i < 10; i++)
			sink = relay(i % 2 ? mode : nullptr);
		return 0;
	}
	if (!strcmp(mode, "deep")) {
		// The outermost calls fill the table of open calls.
		sink = serve(0, 131072 + 99, RETURNS);
		return 0;
	}
	// Each line of input starts a round, in a child if it says so.
	char line[16] = "";

	do {
		if (*mode &&
		    (puts("ready") < 0 || fflush(stdout) || !fgets(line, sizeof(line), stdin)))
			break;

		pid_t child = line[0] == 'c' ? fork() : -1;

		if (child > 0) {
			waitpid(child, nullptr, 0);
			continue;
		}
		if (!child && !fgets(line, sizeof(line), stdin))
			_exit(1);
		small_orders();
		large_orders();
		writes();
		if (!child)
			_exit(0);
	} while (*mode);
}
