/* What /proc/PID/stat says of a task. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct task_stat {
	uint64_t start_ns; /* CLOCK_BOOTTIME, rounded down to a tick */
	uint64_t user_ns, system_ns;
	uint64_t reaped_user_ns, reaped_system_ns; /* of the children that its process waited for */
	uint64_t stack_start; /* which an exec moves; 0 once it has exited, or if we may not know */
	pid_t parent;
	bool is_fork; /* it has not called exec */
};

/* False if there is no such task. */
bool task_stat_of_process(pid_t pid, struct task_stat *stat);
bool task_stat_of_thread(pid_t tid, struct task_stat *stat);

/* The unit of the times in /proc. */
uint64_t ticks_to_ns(uint64_t ticks);
