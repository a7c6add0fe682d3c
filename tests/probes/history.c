/*
 * Writes made-up windows to a store as the daemon would, without waiting for the time to pass, and
 * prints each one's start once it is closed. Every window has a function of its own, at_START.
 *
 *   history [OPTIONS] DIR START LENGTH COUNT      times are in seconds
 *     -r SECONDS, -m BYTES, -b BYTES    the limits: retention, size, memory of a merge
 *     -t N    tidy after every Nth window, not after each; 0 for never
 *     -j N    the clock jumped by N seconds just before START
 *     -s N    add N samples to each window, from a long tail of stacks
 *     -k N    die of SIGKILL just before the Nth change to the store
 *     -f N    fail that change instead
 *     -u N    spread those over N services, each with a process and a label `tenant`
 *     -p N    in the Nth window, burst.service uses four cores
 *     -c N    the event is cycles, and the targets used N cores; -1 if that is unknown
 *     -d      make digests when tidying
 *     -v      print the changes
 */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "digest/digester.h"
#include "profile/builder.h"
#include "profile/labels.h"
#include "store/writer.h"

#define TAIL_STACKS 20000
#define TAIL_FUNCTIONS 4000
#define TAIL_DEPTH 24
#define PERIOD_NS 10101010

static long changes, kill_at, fail_at;
static bool verbose;

static int before_change(const char *what, const char *name)
{
	if (++changes == kill_at)
		raise(SIGKILL);
	if (verbose)
		printf("%s %s\n", what, name);
	errno = ENOSPC;
	return changes == fail_at ? -1 : 0;
}

/* These three stand in for libc's. Only a power cut could tell that nothing is synced. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int fsync(int fd)
{
	struct stat status;

	return before_change("sync",
			     !fstat(fd, &status) && S_ISDIR(status.st_mode) ? "directory" : "file");
}

int renameat(int from_fd, const char *from, int to_fd, const char *to)
{
	return before_change("name", to)
		       ?: (int)syscall(SYS_renameat2, from_fd, from, to_fd, to, 0);
}

int unlinkat(int fd, const char *name, int flags)
{
	return before_change("remove", name) ?: (int)syscall(SYS_unlinkat, fd, name, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static uint32_t frame_of(struct profile_builder *builder, const char *name, uint64_t address)
{
	struct profile_mapping mapping = { .path = "/bin/app", .build_id = "0123abcd" };
	struct profile_function function = { .name = name, .raw_name = name };
	struct profile_line line = { .function = profile_builder_function(builder, &function) };

	return profile_builder_frame(
		builder,
		&(struct profile_frame){ .address = address,
					 .mapping = profile_builder_mapping(builder, &mapping),
					 .line_count = 1,
					 .lines = &line });
}

static void add_sample(struct profile_builder *builder, const uint32_t *frames, uint32_t depth,
		       int cpu)
{
	struct profile_task task = { .pid = 100,
				     .tid = 101,
				     .cpu = cpu,
				     .comm = "app",
				     .cgroup = "/system.slice/app.service" };
	struct profile_sample sample = { .labels = profile_builder_task(builder, &task),
					 .stack = profile_builder_stack(builder, frames, depth),
					 .count = 1,
					 .weight = PERIOD_NS };

	profile_builder_add_sample(builder, 0, &sample);
}

static uint32_t service_labels(struct profile_builder *builder, const char *name, int pid, int cpu)
{
	char cgroup[64], tenant[16];

	snprintf(cgroup, sizeof(cgroup), "/system.slice/%s.service", name);
	snprintf(tenant, sizeof(tenant), "tenant%d", pid % 3);

	struct profile_label labels[] = {
		{ LABEL_PID, NULL, pid, LABEL_ID_UNIT }, { LABEL_TID, NULL, pid, LABEL_ID_UNIT },
		{ LABEL_CPU, NULL, cpu, LABEL_ID_UNIT }, { LABEL_COMM, .text = name },
		{ LABEL_CGROUP, .text = cgroup },	 { "tenant", .text = tenant },
	};

	return profile_builder_labels(builder, labels, ARRAY_SIZE(labels));
}

static void add_service_sample(struct profile_builder *builder, const uint32_t *frames,
			       uint32_t service, int cpu)
{
	char name[32];

	snprintf(name, sizeof(name), "worker%u", service);
	profile_builder_add_sample(
		builder, 0,
		&(struct profile_sample){ service_labels(builder, name, 1000 + service, cpu),
					  profile_builder_stack(builder, frames, TAIL_DEPTH), 1,
					  PERIOD_NS });
}

static void add_burst(struct profile_builder *builder, uint64_t length)
{
	uint32_t frames[] = { frame_of(builder, "burst", 0x3000),
			      frame_of(builder, "main", 0x1000) };

	profile_builder_add_sample(
		builder, 0,
		&(struct profile_sample){ service_labels(builder, "burst", 999, 0),
					  profile_builder_stack(builder, frames, 2), 1,
					  4 * length * NS_PER_SECOND });
}

/* By Zipf's law. Stacks share their callers, the more so the nearer to the root. */
static void add_tail(struct profile_builder *builder, long samples, long services)
{
	uint32_t known[TAIL_FUNCTIONS] = { 0 }; /* frames, plus one */

	while (samples--) {
		uint32_t rank = pow(TAIL_STACKS, drand48()), frames[TAIL_DEPTH];

		for (uint32_t level = 0; level < TAIL_DEPTH; level++) {
			uint32_t id = ((rank >> level / 2) * 2654435761U + level * 40503) %
				      TAIL_FUNCTIONS;
			char name[64];

			if (!known[id]) {
				snprintf(name, sizeof(name), "server::module%u::function%u",
					 id % 50, id);
				known[id] = frame_of(builder, name, 0x10000 + id * 64) + 1;
			}
			frames[level] = known[id] - 1;
		}
		if (services)
			add_service_sample(builder, frames, (rank >> 2) % services, lrand48() % 2);
		else
			add_sample(builder, frames, TAIL_DEPTH, lrand48() % 2);
	}
}

static struct profile *make_window(uint64_t start, uint64_t length, long tail_samples,
				   long services, bool has_burst, long cores)
{
	struct profile_builder *builder = profile_builder_new();
	const char *event = cores ? "cycles" : "cpu-clock";
	char name[32];

	if (cores > 0)
		profile_builder_set_cpu_time(
			builder,
			(struct profile_cpu_time){ true, cores * length * NS_PER_SECOND, 0 });
	snprintf(name, sizeof(name), "at_%" PRIu64, start);
	/* Real cuts come a moment after the round time. */
	profile_builder_set_time(builder, start * NS_PER_SECOND + 3 * NS_PER_MS,
				 length * NS_PER_SECOND);
	profile_builder_event(
		builder, &(struct profile_event_info){ .name = event,
						       .requested = event,
						       .unit = cores ? "count" : "nanoseconds",
						       .has_stacks = true,
						       .taken = tail_samples + has_burst + 2 });
	profile_builder_add_loss(builder, 0, "buffer full", 1);
	profile_builder_add_walk_end(builder, 0, "end", tail_samples + has_burst + 1);
	add_sample(
		builder,
		(uint32_t[]){ frame_of(builder, name, 0x2000), frame_of(builder, "main", 0x1000) },
		2, 0);
	add_tail(builder, tail_samples, services);
	if (has_burst)
		add_burst(builder, length);
	return profile_builder_finish(builder);
}

int main(int argc, char **argv)
{
	long value[128] = {
		['r'] = 365L * 86400, ['m'] = 1L << 40, ['b'] = DEFAULT_MERGE_BYTES, ['t'] = 1
	};
	auto_free(history_writer) struct history_writer *writer = NULL;
	struct error err;

	for (int letter; (letter = getopt(argc, argv, "r:m:b:t:j:s:k:f:u:p:c:dv")) > 0;)
		value[letter] =
			letter == 'v' || letter == 'd' || !optarg ? 1 : strtol(optarg, NULL, 10);
	if (argc - optind != 4 || value['?'])
		return 2;
	kill_at = value['k'];
	fail_at = value['f'];
	verbose = value['v'];
	setlinebuf(stdout);

	uint64_t start = strtol(argv[optind + 1], NULL, 10),
		 length = strtol(argv[optind + 2], NULL, 10);
	long count = strtol(argv[optind + 3], NULL, 10);
	struct store_limits limits = { value['r'] * NS_PER_SECOND, value['m'], value['b'],
				       value['d'] };

	srand48(start);
	if (history_writer_open(argv[optind], limits, &writer, &err) < 0) {
		note("%s", err.message);
		return 1;
	}
	if (value['j'])
		history_writer_clock_stepped(writer, value['j'] * NS_PER_SECOND);
	for (long i = 1; i <= count; i++, start += length) {
		auto_free(profile) struct profile *window = make_window(
			start, length, value['s'], value['u'], i == value['p'], value['c']);
		struct piece piece;

		if (history_writer_add(writer, window, &piece, &err) < 0)
			note("%s", err.message);
		else
			printf("%" PRIu64 "\n", start);
		if (value['t'] && (i % value['t'] == 0 || i == count) &&
		    (history_writer_tidy(writer, (start + length) * NS_PER_SECOND, &err) < 0 ||
		     digest_history(writer, UINT64_MAX, &err) < 0))
			note("%s", err.message);
	}
	return 0;
}
