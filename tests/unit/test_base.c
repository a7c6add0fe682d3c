#include "unit.h"

#include "base/cleanup.h"
#include "base/intern.h"
#include "base/text.h"

TEST(ids_are_dense_and_survive_growth)
{
	auto_intern struct intern table = INTERN_FIXED(uint64_t);
	uint64_t absent = 1;
	uint32_t id;

	for (int round = 0; round < 2; round++) {
		for (uint64_t i = 0; i < 50000; i++) {
			uint64_t key = i << 20;

			assert_int_equal(intern_add(&table, &key, sizeof(key)), i);
		}
	}
	assert_int_equal(*(const uint64_t *)intern_key(&table, 777, NULL), 777 << 20);
	assert_false(intern_find(&table, &absent, sizeof(absent), &id));
}

TEST(keys_of_any_length_are_distinct)
{
	auto_intern struct intern table = { 0 };

	assert_int_equal(intern_add(&table, NULL, 0), 0);
	assert_int_equal(intern_add_string(&table, "ab"), 1);
	assert_int_equal(intern_add_string(&table, "a"), 2);
	assert_int_equal(intern_add(&table, NULL, 0), 0);
	assert_string_equal(intern_string(&table, 1), "ab");
}

TEST(resizing_zeroes_reused_items)
{
	auto_vector VECTOR(int) numbers = { 0 };

	vector_push(&numbers, 7);
	vector_push(&numbers, 8);
	vector_resize(&numbers, 1);
	vector_resize(&numbers, 2);
	assert_int_equal(numbers.items[0], 7);
	assert_int_equal(numbers.items[1], 0);
}

TEST(text_cannot_drive_a_terminal)
{
	auto_mem char *cut = text_valid_utf8("é\n\xe2\x82");
	auto_mem char *escapes = text_printable("a\033[2J\xc2\x9bz\x9b\u202e");

	assert_string_equal(cut, "é\n\ufffd");
	assert_string_equal(escapes, "a [2J z\ufffd ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ids_are_dense_and_survive_growth),
		cmocka_unit_test(keys_of_any_length_are_distinct),
		cmocka_unit_test(resizing_zeroes_reused_items),
		cmocka_unit_test(text_cannot_drive_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
