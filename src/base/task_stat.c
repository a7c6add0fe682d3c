#include "base/task_stat.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

#define PF_FORKNOEXEC 0x40

/* As proc(5) numbers them. */
enum stat_field {
	FIELD_STATE = 3,
	FIELD_PARENT,
	FIELD_FLAGS = 9,
	FIELD_UTIME = 14,
	FIELD_STIME,
	FIELD_CUTIME,
	FIELD_CSTIME,
	FIELD_STARTTIME = 22,
	FIELD_STARTSTACK = 28,
};

uint64_t ticks_to_ns(uint64_t ticks)
{
	return ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

static bool read_stat(const char *path, struct task_stat *stat)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t fields[FIELD_STARTSTACK + 1];
	char text[1024] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return false;

	/* "pid (name) state ...", where the name may hold anything. */
	const char *at = strrchr(text, ')');

	for (size_t field = FIELD_STATE; field < ARRAY_SIZE(fields); field++) {
		at = at ? strchr(at, ' ') : NULL;
		if (!at)
			return false;
		fields[field] = strtoull(++at, NULL, 10);
	}
	*stat = (struct task_stat){ .start_ns = ticks_to_ns(fields[FIELD_STARTTIME]),
				    .user_ns = ticks_to_ns(fields[FIELD_UTIME]),
				    .system_ns = ticks_to_ns(fields[FIELD_STIME]),
				    .reaped_user_ns = ticks_to_ns(fields[FIELD_CUTIME]),
				    .reaped_system_ns = ticks_to_ns(fields[FIELD_CSTIME]),
				    .stack_start = fields[FIELD_STARTSTACK],
				    .parent = (pid_t)fields[FIELD_PARENT],
				    .is_fork = fields[FIELD_FLAGS] & PF_FORKNOEXEC };
	return true;
}

bool task_stat_of_process(pid_t pid, struct task_stat *stat)
{
	auto_mem char *path = xasprintf("/proc/%d/stat", pid);

	return read_stat(path, stat);
}

bool task_stat_of_thread(pid_t tid, struct task_stat *stat)
{
	auto_mem char *path = xasprintf("/proc/%d/task/%d/stat", tid, tid);

	return read_stat(path, stat);
}
