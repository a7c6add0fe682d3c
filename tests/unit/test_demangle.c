#include "unit.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "symbol/demangle.h"

static void expect(const char *raw_name, const char *expected)
{
	auto_mem char *name = demangle(raw_name);

	assert_string_equal(name ?: "(none)", expected ?: "(none)");
}

static char *repeated(const char *head, const char *part, int count, const char *tail)
{
	char *text = xmalloc(strlen(head) + count * strlen(part) + strlen(tail) + 1);
	char *end = stpcpy(text, head);

	while (count--)
		end = stpcpy(end, part);
	stpcpy(end, tail);
	return text;
}

TEST(cxx_keeps_template_arguments_and_drops_parameters)
{
	auto_mem char *many_parameters = repeated("_ZN3geo4drawE", "PKc", 2000, "");

	expect("_ZN3geo4GridIdLi3EE5relaxEi", "geo::Grid<double, 3>::relax");
	expect("_ZNK12_GLOBAL__N_16WorkerclEi", "(anonymous namespace)::Worker::operator()");
	expect("_ZN3geo6reduceIfEEvT_", "geo::reduce<float>");
	expect(many_parameters, "geo::draw");
}

TEST(rust_loses_its_hashes)
{
	expect("_ZN4demo4burn17h0123456789abcdefE", "demo::burn");
	expect("_ZN42_$LT$demo..Wheel$u20$as$u20$demo..Spin$GT$4turn17h0123456789abcdefE",
	       "<demo::Wheel as demo::Spin>::turn");
	expect("_RINvNtCs1234_4demo6engine6crunchyEB4_", "demo::engine::crunch::<u64>");
}

TEST(suffixes_stay_unless_they_are_hashes)
{
	expect("_ZN3geo4drawEv.cold", "geo::draw.cold");
	expect("_ZN3geo4drawEv.isra.0.cold", "geo::draw.isra.0.cold");
	expect("_ZL4drawv.__uniq.1234.llvm.5678.cold", "draw.cold");
	expect("_Znwm@plt", "operator new@plt");
	expect("_ZN4demo4burn17h0123456789abcdefE.llvm.123", "demo::burn");
	expect("_RNvCs1234_4demo4burn.llvm.123", "demo::burn");
}

TEST(other_names_are_left_alone)
{
	const char *names[] = {
		"", "_", "_Z", "_R", "main", "i", "main.cold", "_ZN3geo", "_Reset"
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		expect(names[i], NULL);
}

/* A type whose every level holds the level below twice. `first` is its first substitution. */
static char *doubling_type(int levels, int first)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	char *type = xstrdup("1a");

	for (int level = 0; level < levels; level++) {
		auto_mem char *inner = type;
		int id = first + level - 1;

		type = xasprintf("F%sS%c%c_E", inner, digits[id / 36], digits[id % 36]);
	}
	return type;
}

TEST(names_that_explode_are_refused)
{
	auto_mem char *small = doubling_type(1, 1), *huge = doubling_type(60, 1);
	auto_mem char *harmless = xasprintf("_Z1fI%sEvv", small);
	auto_mem char *endless_output = xasprintf("_Z1fI%sEvv", huge);
	auto_mem char *endless_search = xasprintf("_Z1fIDp%sEvv", huge);

	expect(harmless, "f<a (a)>");
	expect(endless_output, NULL);
	expect(endless_search, NULL);
	expect("_RNvC1a1fINvC1a1gFGzzzzzzzzzz_EuE", NULL);
	expect(harmless, "f<a (a)>");
}

TEST(many_slow_names_do_not_add_up)
{
	auto_mem char *huge = doubling_type(60, 1);
	struct demangler demangler = { 0 };

	/* They would take 50 s. */
	for (int i = 0; i < 1000; i++) {
		auto_mem char *name = xasprintf("_Z4f%03dIDp%sEvv", i, huge);

		assert_ptr_equal(demangler_name(&demangler, name), name);
	}
	assert_in_range(demangler.spent_ns, NS_PER_SECOND / 2, 2 * NS_PER_SECOND);
	demangler_deinit(&demangler);
}

TEST(a_name_that_stops_the_worker_spoils_no_other_in_its_batch)
{
	auto_mem char *huge = doubling_type(60, 1), *endless = xasprintf("_Z1fIDp%sEvv", huge);
	const char *names[] = {
		"_ZN3geo4drawEv.cold", "main", endless, "_ZN3geo", "_Znwm", "_Znwm"
	};
	const char *expected[] = { "geo::draw.cold", "main",	     endless,
				   "_ZN3geo",	     "operator new", "operator new" };
	struct demangler demangler = { 0 };

	demangler_prepare(&demangler, names, ARRAY_SIZE(names));

	uint64_t spent_ns = demangler.spent_ns;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_string_equal(demangler_name(&demangler, names[i]), expected[i]);
	assert_int_equal(demangler.spent_ns, spent_ns);
	demangler_deinit(&demangler);
}

TEST(deep_names_are_refused)
{
	auto_mem char *cxx = repeated("_Z1fI", "P", 15000, "iEvv");
	auto_mem char *rust = repeated("_RINvC1a1f", "R", 15000, "uE");
	auto_mem char *too_long = repeated("_ZN", "1a", 1 << 20, "E");

	expect(cxx, NULL);
	expect(rust, NULL);
	expect(too_long, NULL);
	expect("_RNvB_1a", NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cxx_keeps_template_arguments_and_drops_parameters),
		cmocka_unit_test(rust_loses_its_hashes),
		cmocka_unit_test(suffixes_stay_unless_they_are_hashes),
		cmocka_unit_test(other_names_are_left_alone),
		cmocka_unit_test(names_that_explode_are_refused),
		cmocka_unit_test(many_slow_names_do_not_add_up),
		cmocka_unit_test(a_name_that_stops_the_worker_spoils_no_other_in_its_batch),
		cmocka_unit_test(deep_names_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
