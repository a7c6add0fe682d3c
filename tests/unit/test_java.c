/* HotSpot's numbers, lines and names. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "layouts/jvm.h"
#include "runtime/jvm/decode.h"
#include "unit.h"

#define BYTES(text) ((struct bytes){ (const uint8_t *)(text), sizeof(text) - 1 })

static uint32_t number(struct bytes bytes, unsigned int version)
{
	struct cursor cursor = { bytes.start, bytes.start + bytes.size, false };
	uint32_t value = jvm_number(&cursor, version);

	assert_ptr_equal(cursor.next, cursor.end);
	return value;
}

TEST(numbers_leave_out_zero_bytes_from_java_20_on)
{
	assert_int_equal(number(BYTES("\xbf"), 17), 191);
	assert_int_equal(number(BYTES("\xbf"), 21), 190);
	assert_int_equal(number(BYTES("\xc0\x00"), 17), 192);
	assert_int_equal(number(BYTES("\xc0\x01"), 21), 191);
	assert_int_equal(number(BYTES("\xc1\xc2\x03"), 8), 193 + (194 << 6) + (3 << 12));
	assert_int_equal(number(BYTES("\xff\xfc\xfc\xfc\xfc"), 8), UINT32_MAX);
}

TEST(a_bytecode_has_the_line_of_the_nearest_entry_before_it)
{
	/* 0 is on line 50, 10 on 52, and 4 on 49. What follows the end is another table. */
	const struct bytes lines = BYTES("\xff\x00\x64"
					 "\x52"
					 "\xff\x0b\x05"
					 "\x00\x21");
	const uint32_t expected[] = { 50, 50, 50, 50, 49, 49, 49, 49, 49, 49, 52, 52 };

	for (uint32_t index = 0; index < sizeof(expected) / sizeof(*expected); index++)
		assert_int_equal(jvm_line_of(lines, 11, index), expected[index]);
	assert_int_equal(jvm_lines_size(lines, 11), 8);
	assert_int_equal(jvm_lines_size((struct bytes){ lines.start, 7 }, 11), 0);
}

static void assert_name(struct bytes class, struct bytes method, const char *expected)
{
	auto_mem char *name = jvm_method_name(class, method);

	assert_string_equal(name ?: "none", expected);
}

TEST(names_lose_what_differs_from_run_to_run)
{
	assert_name(BYTES("a/b/Cart$Item"), BYTES("<init>"), "a.b.Cart$Item.<init>");
	assert_name(BYTES("a/Cart$$Lambda$12"), BYTES("run"), "a.Cart$$Lambda.run");
	assert_name(BYTES("a/Cart$$Lambda$3+0x0000000800c01"), BYTES("run"), "a.Cart$$Lambda.run");
	assert_name(BYTES("a/Cart$$Lambda+0x00007f3c0c0a"), BYTES("run"), "a.Cart$$Lambda.run");
	assert_name(BYTES("Cart$1"), BYTES("lambda$main$0"), "Cart$1.lambda$main$0");
	assert_name(BYTES("a+0xyz"), BYTES("b"), "a+0xyz.b");
}

TEST(what_is_no_text_is_no_name)
{
	assert_name(BYTES("A"), BYTES("\xed\xa0\x81\xed\xb0\xb7"), "A.\U00010437");
	assert_name(BYTES("A"), BYTES("\xed\xa0\x81"), "none");
	assert_name(BYTES("A"), BYTES("a\0b"), "none");
	assert_name(BYTES("\xff"), BYTES("b"), "none");
	assert_name(BYTES(""), BYTES("b"), "none");
}

TEST(a_name_that_was_cut_says_so)
{
	uint8_t text[JVM_NAME_BYTES];

	memset(text, 'a', sizeof(text));
	text[sizeof(text) - 1] = 0xc3;

	auto_mem char *name = jvm_method_name(BYTES("A"), (struct bytes){ text, sizeof(text) });

	assert_string_equal(name + JVM_NAME_BYTES, "a...");
}

TEST(a_source_file_is_in_its_package)
{
	auto_mem char *path = jvm_source_path(BYTES("com/shop/Cart$Item"), BYTES("Cart.java"));

	assert_string_equal(path, "com/shop/Cart.java");
	assert_null(jvm_source_path(BYTES("Cart"), BYTES("")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_leave_out_zero_bytes_from_java_20_on),
		cmocka_unit_test(a_bytecode_has_the_line_of_the_nearest_entry_before_it),
		cmocka_unit_test(names_lose_what_differs_from_run_to_run),
		cmocka_unit_test(what_is_no_text_is_no_name),
		cmocka_unit_test(a_name_that_was_cut_says_so),
		cmocka_unit_test(a_source_file_is_in_its_package),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
