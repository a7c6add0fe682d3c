#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "loader/memory_plan.h"
#include "records.h"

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
		cmocka_unit_test(the_maps_fit_any_budget_or_the_error_names_one_that_works),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
