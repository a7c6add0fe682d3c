#include "unit.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/cleanup.h"
#include "kernel/features.h"

static struct kernel_features features_of(const char *release, const struct btf *btf)
{
	return kernel_features_of(kernel_version_parse(release, "", ""), btf);
}

static bool safe(const char *release, const char *version, const char *signature)
{
	return kernel_features_of(kernel_version_parse(release, version, signature), NULL).present &
	       KERNEL_SAFE_USER_READS;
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

TEST(seccomp_meets_return_probes_only_between_the_change_and_its_fix)
{
	assert_false(kernel_filters_return_probes((struct kernel_version){ 6, 10, 14 }));
	assert_true(kernel_filters_return_probes((struct kernel_version){ 6, 11, 11 }));
	assert_true(kernel_filters_return_probes((struct kernel_version){ 6, 12, 13 }));
	assert_false(kernel_filters_return_probes((struct kernel_version){ 6, 12, 14 }));
	assert_true(kernel_filters_return_probes((struct kernel_version){ 6, 13, 2 }));
	assert_false(kernel_filters_return_probes((struct kernel_version){ 6, 13, 3 }));
	assert_false(kernel_filters_return_probes((struct kernel_version){ 7, 0, 0 }));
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
	return features_of(release, NULL).present & KERNEL_ARM64_BREAKPOINTS;
}

TEST(arm64_breakpoints_are_sampled_only_on_fixed_kernels)
{
	assert_false(steps("6.1.54") || steps("6.2.16") || steps("6.4.16") || steps("6.5.4"));
	assert_true(steps("6.1.55") && steps("6.5.5") && steps("6.6.0") && steps("7.0"));
}

TEST(a_high_minor_number_of_an_old_series_brings_no_fix)
{
	const char *const releases[] = { "4.19.300", "5.1.60", "5.3.18", "5.10.200", "5.14.0-503" };

	for (size_t i = 0; i < sizeof(releases) / sizeof(releases[0]); i++)
		assert_int_equal(features_of(releases[i], NULL).present, 0);
}

static void add_switch_tracepoint(struct btf *btf, int number, int arguments)
{
	int prototype = btf__add_func_proto(btf, 0);

	for (int i = 0; i < arguments; i++)
		btf__add_func_param(btf, NULL, number);
	btf__add_typedef(btf, "btf_trace_sched_switch", btf__add_ptr(btf, prototype));
}

/* Linux 5.15, and if `backports` what a vendor has added to it. */
static struct btf *old_kernel(bool backports)
{
	struct btf *btf = btf__new_empty();
	int number = btf__add_int(btf, "long", 8, 0);
	int inner = btf__add_struct(btf, NULL, 8);

	btf__add_field(btf, backports ? "mm_mt" : "mm_rb", number, 0, 0);
	btf__add_struct(btf, "mm_struct", 8);
	btf__add_field(btf, NULL, inner, 0, 0);
	btf__add_struct(btf, "task_struct", 8);
	btf__add_field(btf, "bpf_storage", number, 0, 0);
	btf__add_struct(btf, "bpf_iter__task", 0);
	add_switch_tracepoint(btf, number, backports ? 5 : 4);
	btf__add_enum(btf, "bpf_func_id", 4);
	btf__add_enum_value(btf, "BPF_FUNC_task_pt_regs", 175);
	if (backports) {
		btf__add_enum_value(btf, "BPF_FUNC_loop", 181);
		btf__add_enum_value(btf, "BPF_FUNC_copy_from_user_task", 191);
	}
	return btf;
}

TEST(a_vendors_kernel_is_judged_by_its_features)
{
	struct btf *btf = old_kernel(true);
	struct kernel_features features = features_of("5.14.0-503.el9.x86_64", btf);
	struct error err;

	assert_int_equal(features.present, KERNEL_FOR_SAMPLING | KERNEL_FOR_OFF_CPU);
	assert_int_equal(kernel_features_require(&features, KERNEL_FOR_SAMPLING, "", &err), 0);

	btf__add_func(btf, "bpf_task_under_cgroup", BTF_FUNC_STATIC, btf__add_func_proto(btf, 0));
	assert_true(features_of("5.14.0-503.el9.x86_64", btf).present & KERNEL_SAFE_USER_READS);
	assert_false(features_of("6.1.35", btf).present & KERNEL_SAFE_USER_READS);
	btf__free(btf);
}

TEST(a_refusal_names_what_is_missing)
{
	struct btf *btf = old_kernel(false);
	struct kernel_features features = features_of("5.15.0-91-generic", btf);
	struct error err;

	btf__free(btf);
	assert_int_equal(kernel_features_require(&features, KERNEL_FOR_SAMPLING, "it", &err), -1);
	assert_non_null(strstr(err.message, "it needs: maple tree (6.1), bpf_loop (5.17);"));
	assert_false(features.present & KERNEL_SWITCH_PREV_STATE);

	features = features_of("5.15.0-91-generic", NULL);
	assert_int_equal(kernel_features_require(&features, KERNEL_FOR_SAMPLING, "it", &err), -1);
	assert_non_null(strstr(err.message, "CONFIG_DEBUG_INFO_BTF"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(user_memory_is_read_only_on_fixed_kernels),
		cmocka_unit_test(seccomp_meets_return_probes_only_between_the_change_and_its_fix),
		cmocka_unit_test(distributions_tell_their_real_version_elsewhere),
		cmocka_unit_test(arm64_breakpoints_are_sampled_only_on_fixed_kernels),
		cmocka_unit_test(a_high_minor_number_of_an_old_series_brings_no_fix),
		cmocka_unit_test(a_vendors_kernel_is_judged_by_its_features),
		cmocka_unit_test(a_refusal_names_what_is_missing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
