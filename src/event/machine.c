#include "event/machine.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"

#define KERNEL_DEFAULT_MAX_SAMPLE_RATE 100000

static char *read_line(const char *path)
{
	auto_fclose FILE *file = fopen(path, "re");
	auto_mem char *line = NULL;
	size_t size = 0;

	if (!file || getline(&line, &size, file) < 0)
		return NULL;
	line[strcspn(line, "\n")] = '\0';
	return take(line);
}

static int read_cpus(const char *path, cpu_list *cpus, struct error *err)
{
	auto_mem char *line = read_line(path);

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

int machine_online_cpus(cpu_list *cpus, struct error *err)
{
	return read_cpus("/sys/devices/system/cpu/online", cpus, err);
}

uint64_t machine_max_sample_rate(void)
{
	auto_mem char *line = read_line("/proc/sys/kernel/perf_event_max_sample_rate");
	uint64_t rate;

	return line && parse_unsigned(line, &rate) ? rate : KERNEL_DEFAULT_MAX_SAMPLE_RATE;
}
