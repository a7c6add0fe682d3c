/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who a task is, and whether it is one of the targets. */
#pragma once

#include "state.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u8);
} targets SEC(".maps");

/* Marks what the targets have started. A mark dies with its task, so a reused pid has none. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, __u8);
} descendants SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} target_cgroup SEC(".maps");

static __always_inline struct upid *upid_at(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* The task's id as the loader's pid namespace sees it, or 0 if it is outside. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
	if (!control.pid_level)
		return task->pid;

	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = upid_at(pid, control.pid_level);

	if (BPF_CORE_READ(pid, level) < control.pid_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != control.pid_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

static __always_inline bool is_listed(struct task_struct *task, __u32 kind)
{
	__u32 key = visible_id(task) | kind;

	/* A task younger than we are has only reused a target's id. */
	return task->start_time <= control.start_time_ns && bpf_map_lookup_elem(&targets, &key);
}

GLOBAL int current_is_followed(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (is_listed(task->group_leader, 0))
		return !(settings.from_exec && task->group_leader->flags & PF_FORKNOEXEC);
	return is_listed(task, TARGET_IS_THREAD) ||
	       bpf_task_storage_get(&descendants, task, NULL, 0);
}

static __always_inline bool current_is_target(__u32 event)
{
	if (!settings.keep_idle && !bpf_get_current_task_btf()->pid)
		return false;
	if (settings.by_uid && (__u32)bpf_get_current_uid_gid() != settings.uid)
		return false;
	if (settings.by_cgroup && bpf_current_task_under_cgroup(&target_cgroup, 0) != 1)
		return false;
	return !settings.events[event].by_task || current_is_followed();
}

static __always_inline void identify_task(struct sample_key *key, struct task_struct *task)
{
	key->pid = visible_id(task->group_leader);
	key->tid = visible_id(task);
	key->cgroup = bpf_get_current_cgroup_id();
	bpf_get_current_comm(key->comm, sizeof(key->comm));
}

/* During execve the saved registers are still the old program's, but the mappings are the new's. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
	return task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)) &&
	       !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}
