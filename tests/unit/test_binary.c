/* What happens to names when the file changes. tests/test_symbols.py covers the names themselves.
 */
#include "unit.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "symbol/binary.h"

struct copy {
	char path[32];
	int fd;
	struct binary *binary;
	uint64_t offset;
	const char *name;
};

static int open_copy_of_ourselves(void **state)
{
	static struct copy copy;
	auto_close int self = open("/proc/self/exe", O_RDONLY);
	struct symbol symbol;

	copy = (struct copy){ .path = "/tmp/bpfprof-test-XXXXXX" };
	copy.fd = mkstemp(copy.path);
	assert_true(sendfile(copy.fd, self, NULL, INT32_MAX) > 0);
	assert_int_equal(futimens(copy.fd, (struct timespec[]){ { 1, 0 }, { 1, 0 } }), 0);
	copy.binary = binary_open(dup(copy.fd), &(struct binary_origin){ copy.path, -1 });
	while (!binary_find_symbol(copy.binary, copy.offset, &symbol))
		assert_true(++copy.offset < 1 << 24);
	copy.name = symbol.name;
	assert_true(binary_unchanged(copy.binary));
	*state = &copy;
	return 0;
}

static int remove_copy(void **state)
{
	struct copy *copy = *state;

	binary_free(copy->binary);
	unlink(copy->path);
	return close(copy->fd);
}

TEST(names_outlive_a_file_that_is_cut_short)
{
	struct copy *copy = *state;
	struct symbol symbol;

	assert_int_equal(ftruncate(copy->fd, 0), 0);
	assert_false(binary_unchanged(copy->binary));
	assert_true(binary_find_symbol(copy->binary, copy->offset, &symbol));
	assert_string_equal(symbol.name, copy->name);
}

TEST(a_deleted_file_is_unchanged_until_it_is_written)
{
	struct copy *copy = *state;

	usleep(20000); /* file times are coarse */
	assert_int_equal(unlink(copy->path), 0);
	assert_true(binary_unchanged(copy->binary));
	assert_int_equal(pwrite(copy->fd, "x", 1, 100), 1);
	assert_false(binary_unchanged(copy->binary));
}

TEST(putting_the_time_back_hides_nothing)
{
	struct copy *copy = *state;

	usleep(20000);
	assert_int_equal(pwrite(copy->fd, "x", 1, 100), 1);
	assert_int_equal(futimens(copy->fd, (struct timespec[]){ { 1, 0 }, { 1, 0 } }), 0);
	assert_false(binary_unchanged(copy->binary));
}

TEST(the_vdso_can_be_read_like_a_file)
{
	auto_free(binary) struct binary *vdso = binary_open_vdso();
	char magic[4];

	assert_int_equal(pread(binary_fd(vdso), magic, sizeof(magic), 0), sizeof(magic));
	assert_memory_equal(magic, "\177ELF", sizeof(magic));
	assert_true(binary_unchanged(vdso));
}

#define with_copy(test) cmocka_unit_test_setup_teardown(test, open_copy_of_ourselves, remove_copy)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_copy(names_outlive_a_file_that_is_cut_short),
		with_copy(a_deleted_file_is_unchanged_until_it_is_written),
		with_copy(putting_the_time_back_hides_nothing),
		cmocka_unit_test(the_vdso_can_be_read_like_a_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
