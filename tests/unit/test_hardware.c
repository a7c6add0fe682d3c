/* What only real PMUs show: interrupts in entry code, and verdicts on wrong profiles. */
#include "unit.h"

#include <string.h>

#include "base/alloc.h"
#include "check/verdict.h"
#include "interrupt.h"

#define SAVED 0xffffc90000a3ff58ULL
#define USER_SS 0x2b
#define KERNEL_SS 0x18

TEST(a_stack_pointer_tells_what_was_interrupted)
{
	const struct {
		uint64_t sp, ss;
		bool in_entry, in_interrupt;
	} cases[] = {
		{ 0x7ffc12345678, USER_SS, false, false },
		{ 0x7ffc12345678, KERNEL_SS, true, false }, /* just after `syscall` */
		{ 0xfffffe0000002fd0, 0, true, true },
		{ SAVED + 168, KERNEL_SS, true, false }, /* nothing pushed yet */
		{ SAVED + 8, KERNEL_SS, true, false },
		{ SAVED, KERNEL_SS, false, false },
		{ SAVED - 9000, KERNEL_SS, false, false },
		{ SAVED - 20480, KERNEL_SS, false, true }, /* the stacks next to the task's */
		{ SAVED + 20000, KERNEL_SS, false, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const __u64 registers[SAVED_WORDS] = {
			[SAVED_SP] = cases[i].sp, [X86_SAVED_SS] = cases[i].ss
		};

		assert_int_equal(interrupted_kernel_entry(registers, SAVED),
				 ARCH_X86_64 && cases[i].in_entry);
		assert_int_equal(interrupted_an_interrupt(registers, SAVED), cases[i].in_interrupt);
	}
}

TEST(a_verdict_names_what_is_wrong)
{
	const struct {
		struct findings found;
		enum skid_promise promise;
		enum check_status status;
		const char *text;
	} cases[] = {
		{ { 1000, 0, 1000, 950, 0, { 73, 27 }, true },
		  SKID_NONE,
		  CHECK_OK,
		  "shares: 73/27" },
		{ { 1000, 0, 1000, 950, 0, { 60, 40 }, true },
		  SKID_ANY,
		  CHECK_FAILED,
		  "WRONG shares" },
		{ { 1000, 0, 900, 950, 0, { 75, 25 }, true },
		  SKID_ANY,
		  CHECK_FAILED,
		  "WRONG stacks" },
		{ { 1000, 0, 1000, 0, 950, { 75, 25 }, true },
		  SKID_NONE,
		  CHECK_FAILED,
		  "WRONG skid" },
		{ { 1000, 0, 1000, 0, 950, { 75, 25 }, true }, SKID_ONE, CHECK_OK, "95% one late" },
		{ { 1000, 0, 1000, 0, 100, { 75, 25 }, true },
		  SKID_ONE,
		  CHECK_FAILED,
		  "WRONG skid" },
		{ { 1000, 0, 1000, 0, 100, { 75, 25 }, true }, SKID_ANY, CHECK_OK, "not judged" },
		{ { 1000, 7, 1000, 0, 0, { 75, 25 }, false }, SKID_ANY, CHECK_LIMITED, "7 lost" },
		{ { 4, 0, 4, 4, 0, { 75, 25 }, true }, SKID_ANY, CHECK_FAILED, "only 4 samples" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct check_result result = judge_findings(&cases[i].found, cases[i].promise);

		assert_int_equal(result.status, cases[i].status);
		assert_non_null(strstr(result.text, cases[i].text));
		free(result.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_pointer_tells_what_was_interrupted),
		cmocka_unit_test(a_verdict_names_what_is_wrong),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
