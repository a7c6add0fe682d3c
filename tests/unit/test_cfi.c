/* tests/test_rules.py covers the rules themselves. */
#include "unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "base/alloc.h"
#include "symbol/binary.h"
#include "unwind/cfi.h"

#define STEP 61

static struct object_file *open_copy_of_ourselves(void)
{
	auto_close int self = open("/proc/self/exe", O_RDONLY);
	int copy = memfd_create("copy", 0);

	assert_true(sendfile(copy, self, NULL, INT32_MAX) > 0);
	return object_file_open(copy, &(struct binary_origin){ "copy", -1 });
}

TEST(a_range_replaces_what_was_there)
{
	auto_free(chunk) struct chunk *chunk = chunk_new(CHUNK_BYTES);
	auto_mem int *expected = xcalloc(CHUNK_BYTES, sizeof(*expected));

	chunk_set_kind(chunk, 0, UINT64_MAX, RULE_SP);
	for (int round = 0; round < 4000; round++) {
		/* Coarse, so that edges often meet. Some reach outside the chunk. */
		uint64_t start = chunk->start - 256 + random() % 1032 * 64;
		uint64_t end = start + random() % 8 * 64;
		int size = (int)(random() % 3);

		chunk_set_range(chunk, start, end, (struct unwind_rule){ .cfa_offset = size });
		for (uint64_t at = MAX(start, chunk->start); at < MIN(end, chunk->end); at++)
			expected[at - chunk->start] = size;
	}
	for (uint32_t at = 0; at < CHUNK_BYTES; at++)
		assert_int_equal(chunk_rule(chunk, chunk->start + at)->cfa_offset, expected[at]);
	assert_int_equal(chunk->rows.items[0].start, 0);
	for (size_t i = 1; i < chunk->rows.size; i++) {
		assert_true(chunk->rows.items[i].start > chunk->rows.items[i - 1].start);
		assert_int_not_equal(chunk->rows.items[i].rule, chunk->rows.items[i - 1].rule);
	}
}

static void *load_all_chunks(void *cfi)
{
	for (uint64_t start = cfi_next_chunk(cfi, 0); start != CFI_NO_CHUNK;
	     start = cfi_next_chunk(cfi, start + CHUNK_BYTES))
		chunk_free(cfi_chunk(cfi, start));
	return NULL;
}

/* Returns at how many places symbols and FDEs agree on the function's start. */
static size_t compare_starts(struct cfi *cfi, const struct binary *binary)
{
	size_t same = 0, different = 0;
	struct symbol symbol;
	uint64_t start;

	for (uint64_t offset = 0; offset < binary_size(binary); offset += STEP) {
		if (!binary_find_symbol(binary, offset, &symbol) || strstr(symbol.name, "@plt"))
			continue;
		if (cfi_function_start(cfi, offset, &start) && start == symbol.start)
			same++;
		else
			different++;
	}
	/* The C library's start files have no CFI. */
	assert_true(same > 100 && different < same / 20);
	return same;
}

TEST(one_thread_names_while_another_loads_rules)
{
	auto_free(object_file) struct object_file *object = open_copy_of_ourselves();
	auto_free(cfi) struct cfi *cfi = cfi_new(object);
	pthread_t collector;

	assert_int_equal(pthread_create(&collector, NULL, load_all_chunks, cfi), 0);

	struct binary *binary = binary_new(object);

	compare_starts(cfi, binary);
	binary_free(binary);
	pthread_join(collector, NULL);
	assert_true(object_file_unchanged(object));
}

TEST(the_functions_of_loaded_chunks_outlive_a_file_that_is_cut_short)
{
	auto_free(object_file) struct object_file *object = open_copy_of_ourselves();
	auto_free(binary) struct binary *binary = binary_new(object);
	auto_free(cfi) struct cfi *cfi = cfi_new(object), *reference = cfi_new(object);

	load_all_chunks(reference);
	load_all_chunks(cfi);

	size_t expected = compare_starts(reference, binary);

	assert_int_equal(ftruncate(object_file_fd(object), 0), 0);
	assert_int_equal(compare_starts(cfi, binary), expected);
	assert_null(cfi_chunk(cfi, cfi_next_chunk(cfi, 0)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_range_replaces_what_was_there),
		cmocka_unit_test(one_thread_names_while_another_loads_rules),
		cmocka_unit_test(the_functions_of_loaded_chunks_outlive_a_file_that_is_cut_short),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
