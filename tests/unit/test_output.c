/* Each test runs in an empty directory of its own. */
#include "unit.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "report/output.h"
#include "sketch.h"

#define FOLDED "app;main 1\n"

static int enter_directory(void **state)
{
	*state = xstrdup(P_tmpdir "/bpfprof-test-XXXXXX");
	return mkdtemp(*state) ? chdir(*state) : -1;
}

/* Fails if a hidden temporary file was left behind. */
static int leave_directory(void **state)
{
	auto_mem char *directory = *state;
	glob_t files = { 0 };

	glob("*", 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		remove(files.gl_pathv[i]);
	globfree(&files);
	return chdir("/") ?: rmdir(directory);
}

static struct outputs *open_one(const char *path, enum report_format stdout_format)
{
	struct outputs *outputs = NULL;
	struct error err;

	assert_int_equal(outputs_open(&path, 1, stdout_format, &outputs, &err), 0);
	return outputs;
}

static int write_to(struct outputs *outputs, struct error *err)
{
	auto_free(profile) struct profile *profile =
		sketch_profile("app", (const char *[]){ "main", NULL });
	struct report_options options = report_options_default();

	return outputs_write(outputs, profile, &options, err);
}

static void make_old_file(const char *path)
{
	auto_close int fd = creat(path, 0600);

	assert_int_equal(write(fd, "old", 3), 3);
}

static void assert_file(const char *path, const char *expected)
{
	auto_mem char *text = sketch_read_file(path);

	assert_string_equal(text, expected);
}

TEST(a_file_is_replaced_only_by_the_first_report)
{
	struct error err;
	struct stat file;

	make_old_file("a.folded");
	outputs_free(open_one("never.folded", FORMAT_NONE));
	assert_int_equal(access("never.folded", F_OK), -1);

	auto_free(outputs) struct outputs *outputs = open_one("a.folded", FORMAT_NONE);

	assert_file("a.folded", "old");
	assert_int_equal(write_to(outputs, &err), 0);
	assert_int_equal(write_to(outputs, &err), 0);
	assert_file("a.folded", FOLDED FOLDED);
	assert_int_equal(stat("a.folded", &file), 0);
	assert_int_equal(file.st_mode & 0777, 0600);
}

TEST(unwritable_paths_are_found_early)
{
	const char *paths[] = { "missing/a.txt", "directory.txt", "loop.txt" };
	struct outputs *outputs;
	struct error err;

	assert_int_equal(mkdir(paths[1], 0700) | symlink(paths[2], paths[2]), 0);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		assert_int_equal(outputs_open(&paths[i], 1, FORMAT_NONE, &outputs, &err), -1);
		assert_contains(err.message, paths[i]);
		assert_false(err.usage);
	}
}

TEST(a_failed_write_keeps_the_old_file)
{
	auto_free(outputs) struct outputs *outputs = open_one("a.folded", FORMAT_NONE);
	struct rlimit limit;
	struct error err;

	make_old_file("a.folded");
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 5, limit.rlim_max });
	int rc = write_to(outputs, &err);
	setrlimit(RLIMIT_FSIZE, &limit);

	assert_int_equal(rc, -1);
	assert_contains(err.message, "a.folded: File too large");
	assert_file("a.folded", "old");
}

TEST(links_fifos_and_devices_are_written_through)
{
	const char *paths[] = { "full.txt", "link.folded", "fifo.folded", "/dev/null" };
	auto_free(outputs) struct outputs *outputs = NULL;
	char piped[64] = "";
	struct error err;

	assert_int_equal(symlink("/dev/full", paths[0]) | symlink("target", paths[1]), 0);
	assert_int_equal(mkfifo(paths[2], 0600), 0);
	assert_int_equal(outputs_open(paths, ARRAY_SIZE(paths), FORMAT_NONE, &outputs, &err), 0);

	auto_close int reader = open(paths[2], O_RDONLY | O_NONBLOCK);

	assert_int_equal(write_to(outputs, &err), -1);
	assert_contains(err.message, "full.txt: No space left on device");
	assert_file("target", FOLDED);
	assert_true(read(reader, piped, sizeof(piped) - 1) > 0);
	assert_string_equal(piped, FOLDED);
}

TEST(a_signal_ends_the_wait_for_a_reader)
{
	struct error err;
	sigset_t term;

	assert_int_equal(mkfifo("fifo.txt", 0600), 0);
	auto_free(outputs) struct outputs *outputs = open_one("fifo.txt", FORMAT_NONE);

	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, NULL);
	raise(SIGTERM);
	int rc = write_to(outputs, &err);
	sigwaitinfo(&term, NULL);
	sigprocmask(SIG_UNBLOCK, &term, NULL);

	assert_int_equal(rc, -1);
	assert_contains(err.message, "start a reader");
}

TEST(a_closed_pipe_is_no_failure)
{
	auto_free(outputs) struct outputs *outputs = open_one("a.folded", FORMAT_TABLE);
	auto_close int saved = dup(STDOUT_FILENO);
	struct error err;
	int ends[2];

	signal(SIGPIPE, SIG_IGN);
	assert_int_equal(pipe(ends), 0);
	fflush(stdout);
	dup2(ends[1], STDOUT_FILENO);
	close(ends[0]);
	close(ends[1]);
	int rc = write_to(outputs, &err);
	dup2(saved, STDOUT_FILENO);

	assert_int_equal(rc, 0);
	assert_false(outputs_all_closed(outputs));
	assert_file("a.folded", FOLDED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_signal_ends_the_wait_for_a_reader,
						enter_directory, leave_directory),
		cmocka_unit_test_setup_teardown(a_file_is_replaced_only_by_the_first_report,
						enter_directory, leave_directory),
		cmocka_unit_test_setup_teardown(unwritable_paths_are_found_early, enter_directory,
						leave_directory),
		cmocka_unit_test_setup_teardown(a_failed_write_keeps_the_old_file, enter_directory,
						leave_directory),
		cmocka_unit_test_setup_teardown(links_fifos_and_devices_are_written_through,
						enter_directory, leave_directory),
		cmocka_unit_test_setup_teardown(a_closed_pipe_is_no_failure, enter_directory,
						leave_directory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
