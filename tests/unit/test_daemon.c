/* The daemon's threads, fed by hand. */
#include <errno.h>
#include <ftw.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/archiver.h"
#include "daemon/captures.h"
#include "sketch.h"
#include "unit.h"

#define EXTRA_WINDOWS 5

static struct cut *cut_at(uint64_t second, uint64_t samples)
{
	struct profile_builder *builder = profile_builder_new();

	profile_builder_set_time(builder, second * NS_PER_SECOND, NS_PER_SECOND);
	profile_builder_event(builder, &(struct profile_event_info){ .name = "cycles",
								     .unit = "count",
								     .taken = samples });
	sketch_add(builder, 0, (struct profile_task){ .comm = "app" }, "main", samples, samples);
	return cut_new(profile_builder_finish(builder));
}

struct rig {
	char path[32];
	struct history_writer *writer;
	struct archiver *archiver;
	sem_t arrived, may_go_on;
	uint64_t second;
	int stored, unstored;
};

static void subscriber(void *context, const struct profile *window __attribute__((unused)),
		       const struct piece *piece)
{
	struct rig *rig = context;

	++*(piece ? &rig->stored : &rig->unstored);
	sem_post(&rig->arrived);
	sem_wait(&rig->may_go_on);
}

static int set_up(void **state)
{
	struct store_limits limits = { INT64_MAX, INT64_MAX, DEFAULT_MERGE_BYTES, false };
	struct rig *rig = *state = xmalloc(sizeof(*rig));
	struct error err;

	*rig = (struct rig){ .path = "/tmp/bpfprof-test-XXXXXX", .second = 3600 };
	sem_init(&rig->arrived, 0, 0);
	sem_init(&rig->may_go_on, 0, 0);
	assert_int_equal(history_writer_open(mkdtemp(rig->path), limits, &rig->writer, &err), 0);
	rig->archiver = archiver_new(rig->writer, limits.retain_ns);
	archiver_subscribe(rig->archiver, subscriber, rig);
	return archiver_start(rig->archiver, &err);
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
			int type __attribute__((unused)), struct FTW *where __attribute__((unused)))
{
	return remove(path);
}

static int tear_down(void **state)
{
	auto_mem struct rig *rig = *state;

	archiver_free(rig->archiver);
	history_writer_free(rig->writer);
	return nftw(rig->path, remove_entry, 2, FTW_DEPTH);
}

/* A window of two cuts, with three samples. */
static void submit(struct rig *rig)
{
	cut_list cuts = { 0 };

	vector_push(&cuts, cut_at(rig->second++, 1));
	vector_push(&cuts, cut_at(rig->second++, 2));
	archiver_submit(rig->archiver, &cuts, 0);
}

static void assert_books(struct rig *rig, uint64_t stored, uint64_t dropped)
{
	auto_free(profile) struct profile *profile = NULL;
	auto_coverage struct coverage coverage = { 0 };
	struct error err;

	assert_int_equal(archiver_finish(rig->archiver, &err), 0);

	struct daemon_totals totals = archiver_totals(rig->archiver);

	assert_int_equal(totals.windows_stored, stored);
	assert_int_equal(totals.windows_dropped, dropped);
	assert_int_equal(totals.samples_dropped, 3 * dropped);
	assert_int_equal(
		store_load(history_writer_store(rig->writer), ALL_TIME, &profile, &coverage, &err),
		0);
	assert_int_equal(profile->events[0].reported, 3 * stored);
}

static void test_a_stuck_writer_holds_up_no_cut(void **state)
{
	struct rig *rig = *state;

	submit(rig);
	sem_wait(&rig->arrived);
	for (int i = 0; i < MAX_WAITING_WINDOWS + EXTRA_WINDOWS; i++)
		submit(rig);
	for (int i = 0; i <= MAX_WAITING_WINDOWS; i++)
		sem_post(&rig->may_go_on);
	assert_books(rig, MAX_WAITING_WINDOWS + 1, EXTRA_WINDOWS);
	assert_int_equal(rig->stored, MAX_WAITING_WINDOWS + 1);
}

static void test_windows_wait_for_a_full_disk(void **state)
{
	struct rig *rig = *state;
	struct rlimit usual;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, usual.rlim_max });
	for (int i = 0; i < MAX_WAITING_WINDOWS + EXTRA_WINDOWS; i++) {
		submit(rig);
		sem_wait(&rig->arrived);
		sem_post(&rig->may_go_on);
	}
	setrlimit(RLIMIT_FSIZE, &usual);
	submit(rig);
	sem_post(&rig->may_go_on);
	assert_books(rig, MAX_WAITING_WINDOWS + 1, EXTRA_WINDOWS);
	assert_int_equal(rig->unstored, MAX_WAITING_WINDOWS + EXTRA_WINDOWS);
}

struct client {
	struct captures *captures;
	pthread_t thread;
	struct profile *profile;
	struct error err;
};

static void *ask(void *argument)
{
	struct client *client = argument;

	captures_wait(client->captures, &(struct capture_order){ .duration_ns = 20 },
		      &client->profile, &client->err);
	return NULL;
}

static void start_client(struct client *client, struct captures *captures)
{
	*client = (struct client){ .captures = captures };
	pthread_create(&client->thread, NULL, ask, client);
	poll(&(struct pollfd){ .fd = captures_fd(captures), .events = POLLIN }, 1, -1);
	assert_int_equal(captures_next_cut(captures), 0);
}

static void offer(struct captures *captures, uint64_t at, uint64_t samples)
{
	auto_free(cut) struct cut *cut = cut_at(at, samples);

	captures_offer(captures, cut, at);
}

TEST(test_captures_get_just_their_own_cuts)
{
	struct client clients[MAX_CAPTURES], extra = { 0 };
	struct captures *captures;

	assert_int_equal(captures_open(&captures, &extra.err), 0);
	start_client(&clients[0], captures);
	offer(captures, 100, 1);
	assert_int_equal(captures_next_cut(captures), 120);
	start_client(&clients[1], captures);
	offer(captures, 110, 2);
	offer(captures, 120, 4);
	offer(captures, 130, 8);
	assert_int_equal(captures_next_cut(captures), UINT64_MAX);
	for (int i = 0; i < 2; i++) {
		pthread_join(clients[i].thread, NULL);
		assert_int_equal(clients[i].profile->events[0].reported, i ? 4 + 8 : 2 + 4);
		profile_free(clients[i].profile);
	}

	for (int i = 0; i < MAX_CAPTURES; i++)
		start_client(&clients[i], captures);
	assert_int_equal(captures_wait(captures, &(struct capture_order){ .duration_ns = 20 },
				       &extra.profile, &extra.err),
			 -1);
	assert_int_equal(extra.err.code, EBUSY);
	captures_cancel(captures);
	for (int i = 0; i < MAX_CAPTURES; i++) {
		pthread_join(clients[i].thread, NULL);
		assert_int_equal(clients[i].err.code, ECANCELED);
	}
	captures_free(captures);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_a_stuck_writer_holds_up_no_cut, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(test_windows_wait_for_a_full_disk, set_up,
						tear_down),
		cmocka_unit_test(test_captures_get_just_their_own_cuts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
