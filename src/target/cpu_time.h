/* The user and system time of the targets, from the kernel's own accounts. */
#pragma once

#include "profile/profile.h"
#include "target/targets.h"

/*
 * `command` is the launched command if it is the target, or NULL; `cgroup_fd` is that of -G, or -1.
 * All three are borrowed.
 */
struct cpu_time *cpu_time_new(const struct target_options *options, struct command *command,
			      int cgroup_fd);
void cpu_time_free(struct cpu_time *time);

/* See targets_cpu_time(). */
struct profile_cpu_time cpu_time_read(struct cpu_time *time);
