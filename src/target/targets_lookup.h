/* From the names that users give their targets to what the kernel calls them. */
#pragma once

#include "target/targets.h"

/* A name or a number. */
int lookup_user(const char *user, uid_t *uid, struct error *err);

/* Where cgroup v2 is mounted, or NULL. The caller frees it. */
char *cgroup2_mount(void);

/* Opens a cgroup v2 directory, given in full or as /proc/PID/cgroup shows it. */
int lookup_cgroup(const char *path, struct error *err);

/* Sets `threads` to the tids and the present threads of the pids: sorted, each once. */
int lookup_threads(const pid_list *pids, const pid_list *tids, pid_list *threads,
		   struct error *err);

/* 0 if there is no such thread. */
pid_t lookup_process_of(pid_t tid);

bool lookup_has_seccomp(pid_t pid);

/* Adds the process's children. False if the kernel does not tell (CONFIG_PROC_CHILDREN). */
bool lookup_children(pid_t pid, pid_list *children);

/* Adds those whose real user this is. */
int lookup_processes_of_user(uid_t uid, pid_list *pids, struct error *err);
