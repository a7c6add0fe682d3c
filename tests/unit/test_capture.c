#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "loader/kernel_version.h"
#include "loader/memory_plan.h"
#include "records.h"

static bool safe(const char *release, const char *version, const char *signature)
{
	return kernel_reads_user_safely(kernel_version_parse(release, version, signature));
}

TEST(user_memory_is_read_only_on_fixed_kernels)
{
	assert_false(safe("6.1.25-37.47.amzn2023.x86_64", "#1 SMP", ""));
	assert_false(safe("6.1.35", "#1 SMP", ""));
	assert_true(safe("6.1.36", "#1 SMP", ""));
	assert_false(safe("6.2.16", "#1 SMP", ""));
	assert_false(safe("6.3.9-arch1-1", "#1 SMP", ""));
	assert_true(safe("6.3.10", "#1 SMP", ""));
	assert_true(safe("6.4.0-rc1", "#1 SMP", ""));
	assert_true(safe("7.0", "#1 SMP", ""));
}

TEST(distributions_tell_their_real_version_elsewhere)
{
	assert_false(
		safe("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", ""));
	assert_true(
		safe("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-2 (2023-07-27)", ""));
	assert_true(safe("6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.75\n"));
	assert_false(safe("6.1.20-rpi", "#1 SMP Debian 12.2", ""));
}

static bool steps(const char *release)
{
	return kernel_steps_over_arm64_breakpoints(kernel_version_parse(release, "", ""));
}

TEST(arm64_breakpoints_are_sampled_only_on_fixed_kernels)
{
	assert_false(steps("6.1.54") || steps("6.2.16") || steps("6.4.16") || steps("6.5.4"));
	assert_true(steps("6.1.55") && steps("6.5.5") && steps("6.6.0") && steps("7.0"));
}

TEST(kernels_before_6_1_are_refused)
{
	assert_false(kernel_is_supported(kernel_version_parse("5.15.0-91-generic", "", "")));
	assert_false(kernel_is_supported(kernel_version_parse("6.0.19", "", "")));
	assert_true(kernel_is_supported(kernel_version_parse("6.1.0", "", "")));
}

TEST(the_maps_fit_any_budget_or_the_error_names_one_that_works)
{
	for (size_t cpus = 1; cpus <= 512; cpus *= 2) {
		for (uint64_t budget = 1 << 16; budget < 1ULL << 34; budget += budget / 2) {
			struct memory_needs needs = {
				budget, cpus * 170000, cpus, 4000, true, true
			};
			struct memory_plan plan;
			struct error err;
			unsigned megabytes;

			if (memory_plan_make(&needs, &plan, &err) < 0) {
				assert_int_equal(sscanf(strstr(err.message, "at least"),
							"at least %uM", &megabytes),
						 1);
				needs.budget = (uint64_t)megabytes << 20;
				assert_int_equal(memory_plan_make(&needs, &plan, &err), 0);
			}
			assert_true(plan.buffer_bytes >= cpus * BLOCK_BYTES);
			assert_true(needs.cpu_state_bytes + memory_plan_rule_bytes(&plan) +
					    2ULL * (plan.buffer_bytes + BUFFER_SLACK) <=
				    needs.budget);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(user_memory_is_read_only_on_fixed_kernels),
		cmocka_unit_test(distributions_tell_their_real_version_elsewhere),
		cmocka_unit_test(kernels_before_6_1_are_refused),
		cmocka_unit_test(arm64_breakpoints_are_sampled_only_on_fixed_kernels),
		cmocka_unit_test(the_maps_fit_any_budget_or_the_error_names_one_that_works),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
