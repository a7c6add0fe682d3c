#include "check/check.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "check/trials.h"
#include "event/machine.h"
#include "kernel/features.h"
#include "kernel/kallsyms.h"
#include "target/targets_lookup.h"

#define add(results, about, verdict, ...) \
	vector_push(results, (struct check_result){ about, verdict, xasprintf(__VA_ARGS__) })

static void check_kernel(check_results *results, const struct kernel_features *features)
{
	struct kernel_version kernel = features->version;
	auto_mem char *name = xasprintf("Linux %u.%u.%u", kernel.major, kernel.minor, kernel.patch);
	struct error err;

	if (kernel_features_require(features, KERNEL_FOR_SAMPLING, "sampling", &err) < 0)
		add(results, "kernel", CHECK_FAILED, "%s", err.message);
	else if (!(features->present & KERNEL_SAFE_USER_READS))
		add(results, "kernel", CHECK_LIMITED,
		    "%s cannot read user stacks safely, so they are only their leaf: upgrade to "
		    "6.1.36, 6.3.10 or later",
		    name);
	else if (kernel_features_require(features, KERNEL_FOR_OFF_CPU, "off-CPU time", &err) < 0)
		add(results, "kernel", CHECK_LIMITED, "%s", err.message);
	else
		add(results, "kernel", CHECK_OK, "%s", name);
}

static void check_btf(check_results *results, const struct kernel_features *features)
{
	if (features->lacks_btf)
		add(results, "BTF", CHECK_FAILED,
		    KERNEL_BTF_PATH " is missing: use a kernel built with CONFIG_DEBUG_INFO_BTF=y, "
				    "and in a container mount /sys");
	else
		add(results, "BTF", CHECK_OK, KERNEL_BTF_PATH);
}

/* What the lack of one costs is on the kernel's line. */
static void list_features(check_results *results, const struct kernel_features *features)
{
#ifdef __aarch64__
	const unsigned relevant = KERNEL_ALL_FEATURES;
#else
	const unsigned relevant = KERNEL_ALL_FEATURES & ~KERNEL_ARM64_BREAKPOINTS;
#endif
	auto_mem char *present = kernel_feature_names(relevant & features->present);
	auto_mem char *absent = kernel_feature_names(relevant & ~features->present);

	if (features->lacks_btf)
		add(results, "features", CHECK_UNKNOWN, "not tried: it needs the BTF");
	else
		add(results, "features", CHECK_OK, "%s%s%s", present[0] ? present : "none",
		    absent[0] ? "; absent: " : "", absent);
}

static bool can(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool may_sample(void)
{
	return can(CAP_SYS_ADMIN) || (can(CAP_BPF) && can(CAP_PERFMON));
}

static void check_privileges(check_results *results)
{
	if (!may_sample())
		add(results, "privileges", CHECK_FAILED,
		    "too few to load BPF programs: run as root (sudo), or grant CAP_BPF and "
		    "CAP_PERFMON");
	else if (!can(CAP_SYS_PTRACE) || !(can(CAP_DAC_READ_SEARCH) || can(CAP_DAC_OVERRIDE)) ||
		 !(can(CAP_SYS_ADMIN) || can(CAP_CHECKPOINT_RESTORE)))
		add(results, "privileges", CHECK_LIMITED,
		    "other users' programs and deleted ones may lack names and callers: run as "
		    "root, or grant CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE");
	else
		add(results, "privileges", CHECK_OK, "enough to sample and name every process");
}

static bool any_failed(const check_results *results)
{
	vector_for_each(result, results) {
		if (result->status == CHECK_FAILED)
			return true;
	}
	return false;
}

static void check_sampling(check_results *results, unsigned frequency)
{
	struct error err;

	if (any_failed(results))
		add(results, "sampling", CHECK_UNKNOWN, "not tried: fix what failed above");
	else if (trial_sample("cpu-clock", frequency, &err) < 0)
		add(results, "sampling", CHECK_FAILED, "%s", err.message);
	else
		add(results, "sampling", CHECK_OK, "the BPF programs load and take samples");
}

static void check_pmu(check_results *results, unsigned frequency)
{
	struct error err;
	int level = trial_cycles(&err);

	if (level == TRIAL_NO_PMU)
		add(results, "PMU", CHECK_LIMITED,
		    "no hardware counters, so cpu-clock stands in for cycles: in a virtual "
		    "machine, have the hypervisor expose the PMU");
	else if (level < 0)
		add(results, "PMU", CHECK_UNKNOWN, "%s", err.message);
	else if (!any_failed(results) && trial_sample("cycles:P", frequency, &err) < 0)
		add(results, "PMU", CHECK_LIMITED, "%s; use -e cpu-clock", err.message);
	else if (!machine_pmu_uses_nmi())
		add(results, "PMU", CHECK_LIMITED,
		    "cycles can be sampled, but not by an NMI, so time with interrupts off lands where "
		    "they are turned on: use a kernel with CONFIG_ARM64_PSEUDO_NMI=y, and boot it with "
		    "irqchip.gicv3_pseudo_nmi=1");
	else
		add(results, "PMU", CHECK_OK, "cycles can be sampled, by an NMI");

	if (level > 0)
		add(results, "precise level", CHECK_OK, "%d, as in cycles:%.*s", level, level,
		    "ppp");
	else if (level == -1)
		add(results, "precise level", CHECK_UNKNOWN, "not tried: it needs the PMU");
	else
		add(results, "precise level", CHECK_LIMITED,
		    "0, so a sample may land some instructions late: more needs a PMU with PEBS or "
		    "IBS, which Arm's CPUs and most virtual machines lack");
}

static void check_kernel_symbols(check_results *results)
{
	auto_fclose FILE *file = fopen("/proc/kallsyms", "re");
	auto_free(kallsyms) struct kallsyms *symbols = kallsyms_read(file, true);

	if (!file)
		add(results, "kernel symbols", CHECK_LIMITED,
		    "/proc/kallsyms cannot be read, so kernel frames have no names: use a kernel "
		    "built with CONFIG_KALLSYMS=y");
	else if (kallsyms_hidden(symbols))
		add(results, "kernel symbols", CHECK_LIMITED,
		    "hidden, so kernel frames have no names: run as root or grant CAP_SYSLOG, and "
		    "set the sysctl kernel.kptr_restrict below 2");
	else
		add(results, "kernel symbols", CHECK_OK, "/proc/kallsyms");
}

static void check_rate(check_results *results, unsigned frequency)
{
	uint64_t limit = machine_max_sample_rate();

	if (limit >= frequency)
		add(results, "rate limit", CHECK_OK, "%" PRIu64 " samples a second", limit);
	else
		add(results, "rate limit", CHECK_LIMITED,
		    "%" PRIu64 " samples a second, below the default of %u: raise the sysctl "
		    "kernel.perf_event_max_sample_rate",
		    limit, frequency);
}

static void check_tracepoints(check_results *results)
{
	struct error err;

	if (trial_tracepoints(&err) < 0)
		add(results, "tracepoints", CHECK_LIMITED, "%s", err.message);
	else
		add(results, "tracepoints", CHECK_OK, "tracefs lists them");
}

static void check_cgroups(check_results *results)
{
	auto_mem char *mount = cgroup2_mount();

	if (mount)
		add(results, "cgroups", CHECK_OK, "v2 at %s", mount);
	else
		add(results, "cgroups", CHECK_LIMITED,
		    "v2 is not mounted, and -G needs it: mount -t cgroup2 none DIRECTORY");
}

check_results check_machine(unsigned frequency)
{
	unsigned allowed = MIN(frequency, machine_max_sample_rate());
	struct kernel_features features = kernel_features_probe(KERNEL_ALL_FEATURES);
	check_results results = { 0 };

	check_kernel(&results, &features);
	check_btf(&results, &features);
	list_features(&results, &features);
	check_privileges(&results);
	check_sampling(&results, allowed);
	check_pmu(&results, allowed);
	check_kernel_symbols(&results);
	check_rate(&results, frequency);
	check_tracepoints(&results);
	check_cgroups(&results);
	return results;
}

void check_results_deinit(check_results *results)
{
	vector_for_each(result, results)
		free(result->text);
	vector_deinit(results);
}
