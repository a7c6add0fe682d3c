/* The tests play the JIT themselves, with this process's own map. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/perf_map/jit_file.h"
#include "runtime/perf_map/jit_parse.h"
#include "runtime/runtime.h"
#include "unit.h"

#define auto_table __attribute__((cleanup(jit_table_deinit)))

static const char *name_during(const struct jit_table *table, uint64_t address, uint64_t first,
			       uint64_t last)
{
	struct jit_answer answer =
		jit_table_find(table, address, (struct time_span){ first, last });

	return answer.verdict == JIT_NAMED ? answer.name : answer.verdict ? "?" : "-";
}

TEST(test_map_lines_as_people_write_them)
{
	const char text[] = "\xef\xbb\xbf"
			    "1000 10 plain\n"
			    "\r\n"
			    "  0X20Ab\t0x10  int A.b(int, long) \r\n"
			    "not a line\n"
			    "3000 10\n"
			    "10000000000004000 10 overflows\n"
			    "ffffffffffffffff 10 wraps\n"
			    "5000 10 unfinish";
	struct jit_piece piece = { .bytes = text, .size = strlen(text), .starts_file = true };
	auto_table struct jit_table table = { 0 };

	assert_int_equal(jit_parse_map(&piece, &table), strstr(text, "5000") - text);
	assert_string_equal(name_during(&table, 0x100f, 1, 1), "plain");
	assert_string_equal(name_during(&table, 0x20ab, 1, 1), "int A.b(int, long)");
	for (const uint64_t *address = (uint64_t[]){ 0xfff, 0x1010, 0x3000, 0x4000, 0x5000, 2, 0 };
	     *address; address++)
		assert_string_equal(name_during(&table, *address, 1, 1), "-");
	piece.ends_file = true;
	assert_int_equal(jit_parse_map(&piece, &table), piece.size);
	assert_string_equal(name_during(&table, 0x5000, 1, 1), "unfinish");
}

/* A header, "f" loaded at time 10, "g" in its place at 20, and moved at 30. */
/* clang-format off */
static const uint64_t dump[] = {
	0x14a695444, 40, 0, 0, 0,
	72ULL << 32, 10, 0, 0, 0x1000, 8, 1, 'f', 0xc3,
	72ULL << 32, 20, 0, 0, 0x1000, 8, 2, 'g', 0xc3,
	64ULL << 32 | 1, 30, 0, 0, 0x1000, 0x2000, 8, 2,
};
/* clang-format on */

TEST(test_a_dump_gives_the_same_names_wherever_it_is_cut)
{
	for (size_t cut = 0; cut <= sizeof(dump); cut++) {
		auto_table struct jit_table table = { 0 };
		struct jit_piece piece = { (const char *)dump, cut, true, false, true, { 0, 99 } };
		ssize_t used = jit_parse_dump(&piece, &table);

		piece.bytes += used;
		piece.size = sizeof(dump) - used;
		piece.starts_file = !used;
		assert_int_equal(jit_parse_dump(&piece, &table), piece.size);
		assert_string_equal(name_during(&table, 0x1000, 1, 9), "-");
		assert_string_equal(name_during(&table, 0x1000, 11, 19), "f");
		assert_string_equal(name_during(&table, 0x1000, 19, 21), "?");
		assert_string_equal(name_during(&table, 0x1000, 21, 29), "g");
		assert_string_equal(name_during(&table, 0x2007, 31, 39), "g");
	}
}

TEST(test_a_damaged_dump_is_refused)
{
	auto_table struct jit_table table = { 0 };
	uint64_t copy[ARRAY_SIZE(dump)];
	const struct jit_piece piece = { .bytes = (char *)copy,
					 .size = sizeof(copy),
					 .starts_file = true };

	memcpy(copy, dump, sizeof(dump));
	copy[5] = 24ULL << 32;
	assert_int_equal(jit_parse_dump(&piece, &table), -1);
	memcpy(copy, dump, sizeof(dump));
	copy[0]++;
	assert_int_equal(jit_parse_dump(&piece, &table), -1);
}

TEST(test_the_table_agrees_with_a_plain_search)
{
	auto_table struct jit_table table = { 0 };
	struct jit_code codes[300];
	char names[ARRAY_SIZE(codes)][8];
	unsigned seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		codes[i] = (struct jit_code){ .start = rand_r(&seed) % 20000,
					      .size = 1 + rand_r(&seed) % (2 << i % 12),
					      .name = names[i],
					      .name_bytes = sprintf(names[i], "%zu", i),
					      .born = { i, i } };
		jit_table_add(&table, &codes[i]);
	}
	for (int round = 0; round < 20000; round++) {
		uint64_t address = rand_r(&seed) % 24000, first = rand_r(&seed) % 280;
		const char *expected = "-";

		for (size_t i = 0; i <= first + 10; i++) {
			if (address - codes[i].start < codes[i].size)
				expected = i <= first || *expected == '-' ? names[i] : "?";
		}
		assert_string_equal(name_during(&table, address, first, first + 10), expected);
	}
}

struct world {
	struct runtimes *runtimes;
	struct runtime_codes *codes; /* from the first name to the next drain */
	pid_t pid;
	char path[32];
};

/* A child that only waits, so that it can be ended. */
static int set_up(void **state)
{
	struct world *world = xcalloc(1, sizeof(*world));

	world->pid = fork();
	if (!world->pid) {
		alarm(60);
		pause();
	}
	world->runtimes = runtimes_new(NULL);
	snprintf(world->path, sizeof(world->path), "/tmp/perf-%d.map", world->pid);
	unlink(world->path);
	*state = world;
	return world->pid < 0;
}

static void end_process(struct world *world)
{
	if (waitpid(world->pid, NULL, WNOHANG) == 0) {
		kill(world->pid, SIGKILL);
		waitpid(world->pid, NULL, 0);
	}
}

static int tear_down(void **state)
{
	auto_mem struct world *world = *state;

	end_process(world);
	unlink(world->path);
	runtimes_free(world->runtimes);
	runtime_codes_free(world->codes);
	return 0;
}

static void put(const struct world *world, const char *mode, const char *text)
{
	auto_fclose FILE *file = fopen(world->path, mode);

	fputs(text, file);
}

/* A drain whose samples were taken from `first_ns` until now. */
static uint32_t sample_since(struct world *world, uint64_t first_ns)
{
	runtime_codes_free(take(world->codes));
	runtimes_begin_drain(world->runtimes, NULL, first_ns, monotonic_ns());
	return runtimes_code(world->runtimes, world->pid, FRAME_ANONYMOUS + 0x1000);
}

/* Later than the kernel's coarse date of any write so far. */
static uint32_t sample_later(struct world *world)
{
	usleep(11000);
	return sample_since(world, monotonic_ns());
}

/* Code keeps its id only once the reader has kept up, which a busy machine can delay. */
static uint32_t sample_until_read(struct world *world, const char *line_each_time)
{
	for (uint32_t tries = 0, last = sample_later(world); tries < 1000; tries++) {
		put(world, "a", line_each_time);

		uint32_t id = sample_later(world);

		if (id == take_leaving(last, id))
			return id;
	}
	fail_msg("the code has a new id in every drain");
	return 0;
}

static const char *name_in(const struct runtime_codes *codes, uint32_t id)
{
	struct runtime_code code = runtime_codes_get(codes, id);

	assert_string_equal(code.object, code.line_count ? "[jit]" : "[anon]");
	assert_int_equal(code.address, 0x1000);
	return code.line_count ? code.lines->function : "-";
}

static const char *name_of(struct world *world, uint32_t id)
{
	if (!world->codes) {
		world->codes = runtimes_end_segment(world->runtimes);
		runtime_codes_resolve(world->codes);
	}
	return name_in(world->codes, id);
}

TEST(test_an_address_keeps_its_id_until_its_name_changes)
{
	struct world *world = *state;

	put(world, "a", "1000 10 old\n");

	uint32_t before = sample_until_read(world, "2000 10 other\n");
	uint64_t between_ns = monotonic_ns();

	put(world, "a", "ff8 20 new\n");

	uint32_t during = sample_since(world, between_ns), after = sample_later(world);

	assert_string_equal(name_of(world, before), "old");
	assert_string_equal(name_of(world, during), "-");
	assert_string_equal(name_of(world, after), "new");
}

TEST(test_between_two_snapshots_that_differ_there_is_no_name)
{
	struct world *world = *state;

	put(world, "w", "1000 10 old\n");

	uint32_t between = sample_until_read(world, "");

	put(world, "w", "1000 10 new\n");

	uint32_t after = sample_later(world);

	assert_string_equal(name_of(world, between), "-");
	assert_string_equal(name_of(world, after), "new");
}

static void *resolve(void *codes)
{
	runtime_codes_resolve(codes);
	return NULL;
}

TEST(test_a_segment_is_named_while_later_ones_fill)
{
	struct world *world = *state;

	put(world, "a", "1000 10 old\n");

	uint32_t old = sample_until_read(world, "");
	auto_free(runtime_codes) struct runtime_codes *first =
		runtimes_end_segment(world->runtimes);
	pthread_t symbolizer;

	put(world, "a", "1000 10 new\n");
	assert_int_equal(sample_later(world), 0);
	assert_int_equal(pthread_create(&symbolizer, NULL, resolve, first), 0);

	uint32_t new = sample_until_read(world, "3000 10 other\n");

	pthread_join(symbolizer, NULL);
	assert_string_equal(name_in(first, old), "old");
	assert_string_equal(name_of(world, new), "new");
}

TEST(test_half_a_line_waits_for_its_end)
{
	struct world *world = *state;

	put(world, "a", "1000 10 hal");
	assert_string_equal(name_of(world, sample_later(world)), "-");
	put(world, "a", "f\r\n");
	assert_string_equal(name_of(world, sample_later(world)), "half");
}

TEST(test_a_map_older_than_the_process_is_refused)
{
	struct world *world = *state;
	const struct timespec past = { .tv_sec = time(NULL) - 2 };

	put(world, "w", "1000 10 stale\n");
	utimensat(AT_FDCWD, world->path, (struct timespec[]){ past, past }, 0);
	assert_string_equal(name_of(world, sample_later(world)), "-");
	put(world, "w", "1000 10 fresh\n");
	assert_string_equal(name_of(world, sample_later(world)), "fresh");
}

TEST(test_a_fifo_does_not_block)
{
	struct world *world = *state;

	assert_int_equal(mkfifo(world->path, 0600), 0);
	assert_string_equal(name_of(world, sample_later(world)), "-");
}

TEST(test_a_map_past_the_limit_is_given_up)
{
	struct world *world = *state;

	put(world, "w", "1000 10 small\n");
	assert_string_equal(name_of(world, sample_later(world)), "small");
	assert_int_equal(truncate(world->path, JIT_MAX_FILE_BYTES + 1), 0);
	assert_string_equal(name_of(world, sample_later(world)), "-");
}

/* Each touch has all of it read again. The file starts with most of its time used up. */
TEST(test_a_map_that_keeps_us_reading_is_given_up)
{
	int fd = memfd_create("map", MFD_CLOEXEC);
	struct jit_file file;

	for (int i = 0; i < 100; i++)
		dprintf(fd, "1000 10 a%100000s\n", "");
	jit_file_init(&file, false);
	jit_file_adopt(&file, fd);
	jit_file_read(&file, false, JIT_MAX_TABLE_BYTES);
	assert_int_equal(file.problem, JIT_FINE);
	file.spare_cpu_ns = 20 * NS_PER_MS;
	for (int i = 0; i < 2000 && !file.problem; i++) {
		futimens(fd, (struct timespec[]){ { .tv_sec = i }, { .tv_sec = i } });
		file.spared_at_ns = monotonic_ns(); /* however busy the machine is */
		jit_file_read(&file, false, JIT_MAX_TABLE_BYTES);
	}
	assert_int_equal(file.problem, JIT_TOO_SLOW);
	assert_int_equal(jit_table_bytes(&file.table), 0);
}

static int open_files(void)
{
	auto_closedir DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(directory))
		count++;
	return count;
}

TEST(test_a_process_that_has_gone_is_named_and_released)
{
	struct world *world = *state;
	int files_before = open_files();

	runtimes_begin_drain(world->runtimes, NULL, 0, 0);
	runtimes_notice(world->runtimes, world->pid);
	put(world, "w", "1000 10 last");
	end_process(world);

	uint32_t id = sample_later(world);

	assert_true(open_files() > files_before);
	for (int i = 0; i < 500 && open_files() > files_before; i++) {
		usleep(20000);
		runtimes_begin_drain(world->runtimes, NULL, 0, 0);
	}
	assert_int_equal(open_files(), files_before);
	assert_string_equal(name_of(world, id), "last");
}

#define in_a_world(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_map_lines_as_people_write_them),
		cmocka_unit_test(test_a_dump_gives_the_same_names_wherever_it_is_cut),
		cmocka_unit_test(test_a_damaged_dump_is_refused),
		cmocka_unit_test(test_the_table_agrees_with_a_plain_search),
		in_a_world(test_an_address_keeps_its_id_until_its_name_changes),
		in_a_world(test_between_two_snapshots_that_differ_there_is_no_name),
		in_a_world(test_a_segment_is_named_while_later_ones_fill),
		in_a_world(test_half_a_line_waits_for_its_end),
		in_a_world(test_a_map_older_than_the_process_is_refused),
		in_a_world(test_a_fifo_does_not_block),
		in_a_world(test_a_map_past_the_limit_is_given_up),
		cmocka_unit_test(test_a_map_that_keeps_us_reading_is_given_up),
		in_a_world(test_a_process_that_has_gone_is_named_and_released),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
