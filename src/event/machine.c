#include "event/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>

#include "arch.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "event/sysfs.h"
#include "kernel/features.h"

#define KERNEL_DEFAULT_MAX_SAMPLE_RATE 100000

static int read_cpus(const char *path, cpu_list *cpus, struct error *err)
{
	auto_mem char *line = sysfs_line(AT_FDCWD, "%s", path);

	if (!line)
		return error_from_errno(err, "cannot read %s (is /sys mounted?)", path);
	if (!parse_cpu_list(line, cpus))
		return error_set(err, EINVAL, "%s holds '%s', not a list of CPUs", path, line);
	return 0;
}

int machine_possible_cpus(cpu_list *cpus, struct error *err)
{
	return read_cpus("/sys/devices/system/cpu/possible", cpus, err);
}

int machine_present_cpus(cpu_list *cpus, struct error *err)
{
	return read_cpus("/sys/devices/system/cpu/present", cpus, err);
}

int machine_online_cpus(cpu_list *cpus, struct error *err)
{
	return read_cpus("/sys/devices/system/cpu/online", cpus, err);
}

static uint64_t read_number(const char *path, uint64_t otherwise)
{
	auto_mem char *line = sysfs_line(AT_FDCWD, "%s", path);
	uint64_t number;

	return line && parse_unsigned(line, &number) ? number : otherwise;
}

uint64_t machine_max_sample_rate(void)
{
	return read_number("/proc/sys/kernel/perf_event_max_sample_rate",
			   KERNEL_DEFAULT_MAX_SAMPLE_RATE);
}

uint64_t machine_max_stack(void)
{
	return read_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);
}

bool machine_can_sample_breakpoints(void)
{
	return !ARCH_ARM64 || kernel_has(KERNEL_ARM64_BREAKPOINTS);
}

static bool file_has(const char *path, const char *text)
{
	auto_fclose FILE *file = fopen(path, "re");
	auto_mem char *line = NULL;

	for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
		if (strcasestr(line, text))
			return true;
	}
	return false;
}

/* On arm64 it takes a parameter, and a kernel that was built with the function that reads it. */
bool machine_pmu_uses_nmi(void)
{
	return !ARCH_ARM64 || ((file_has("/proc/cmdline", "irqchip.gicv3_pseudo_nmi=1") ||
				file_has("/proc/cmdline", "irqchip.gicv3_pseudo_nmi=y") ||
				file_has("/proc/cmdline", "irqchip.gicv3_pseudo_nmi=on")) &&
			       file_has("/proc/kallsyms", " early_enable_pseudo_nmi"));
}
