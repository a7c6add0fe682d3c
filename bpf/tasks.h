/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who a task is, and whether it is one of the targets. */
#pragma once

#include "state.h"

#define MAX_CGROUP_DEPTH 64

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

static __always_inline struct upid *upid_at(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* The task's id as our pid namespace sees it, or 0 if it is outside. */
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

static __always_inline bool task_is_listed_or_descends(struct task_struct *task)
{
	return is_listed(task->group_leader, 0) || is_listed(task, TARGET_IS_THREAD) ||
	       bpf_task_storage_get(&descendants, task, NULL, 0);
}

static __always_inline bool task_is_followed(struct task_struct *task)
{
	if (settings.from_exec && task->group_leader->flags & PF_FORKNOEXEC &&
	    is_listed(task->group_leader, 0))
		return false;
	return task_is_listed_or_descends(task);
}

GLOBAL int is_in_target_cgroup(__u64 address)
{
	struct cgroup *cgroup = (void *)address;

	for (int level = 0; cgroup && level < MAX_CGROUP_DEPTH; level++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

GLOBAL int is_in_named_cgroup(__u64 address)
{
	struct cgroup *cgroup = (void *)address;

	for (int level = 0; settings.cgroup_name[0] && cgroup && level < MAX_CGROUP_DEPTH;
	     level++) {
		__u64 name[CGROUP_NAME_WORDS] = { 0 }, difference = 0;

		bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(cgroup, kn, name));
		for (int i = 0; i < CGROUP_NAME_WORDS; i++)
			difference |= name[i] ^ settings.cgroup_name[i];
		if (!difference)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline bool has_target_comm(struct task_struct *task)
{
	const __u64 *comm = (const __u64 *)task->comm;

	return comm[0] == settings.comm[0] && comm[1] == settings.comm[1];
}

static __always_inline bool task_matches(struct task_struct *task, bool by_task)
{
	if (settings.by_uid && BPF_CORE_READ(task, cred, uid.val) != settings.uid)
		return false;
	if (settings.cgroup && !is_in_target_cgroup((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp)))
		return false;
	if (settings.cgroup_name[0] &&
	    !is_in_named_cgroup((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp)))
		return false;
	if (settings.comm[0] && !has_target_comm(task) && !has_target_comm(task->group_leader))
		return false;
	return !by_task || task_is_followed(task);
}

static __always_inline bool task_is_target(struct task_struct *task, bool by_task)
{
	return (settings.keep_idle || task->pid) && task_matches(task, by_task);
}

static __always_inline void identify_task(struct task_identity *key, struct task_struct *task)
{
	const __u64 *comm = (const __u64 *)task->comm;

	key->pid = visible_id(task->group_leader);
	key->tid = visible_id(task);
	key->cgroup = task->cgroups->dfl_cgrp->kn->id;
	((__u64 *)key->comm)[0] = comm[0];
	((__u64 *)key->comm)[1] = comm[1];
}

/* During execve the saved registers are still the old program's, but the mappings are the new's. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
	return task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)) &&
	       !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}
