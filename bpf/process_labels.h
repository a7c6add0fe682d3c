/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The labels that are read from a process's own memory. */
#pragma once

#include "published_labels.h"

/* As in /proc, a title that has overwritten the arguments' last NUL runs on to its own. */
static __always_inline void label_command_line(struct cpu_state *cpu, struct mm_struct *mm)
{
	__u64 start = BPF_CORE_READ(mm, arg_start), end = BPF_CORE_READ(mm, arg_end);
	char last = 0;

	if (start >= end)
		return;
	if (runtime_read(cpu, &last, 1, end - 1) && last && BPF_CORE_READ(mm, env_start) == end)
		label_text(cpu, KEY_TITLE, start, BPF_CORE_READ(mm, env_end) - start);
	else
		label_text(cpu, KEY_ARGUMENTS, start, end - start);
}

GLOBAL int add_process_labels(struct cpu_state *cpu)
{
	if (!cpu || !settings.may_read_user)
		return 0;

	struct task_struct *task = (void *)cpu->task;

	if (BPF_CORE_READ(task, flags) & PF_KTHREAD)
		return 0;

	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (settings.cmdline)
		label_command_line(cpu, mm);
	add_published_labels(cpu, mm);
	return 0;
}

static __always_inline bool wants_process_labels(void)
{
	return settings.cmdline || control.has_label_sources;
}

static long try_remote_labels(__u32 attempt __attribute__((unused)), struct walk_context *walk)
{
	__u64 size = walk->cpu->labels.size;

	add_process_labels(walk->cpu);
	if (!remote_pages_fetch(walk->remote_task))
		return true;
	walk->cpu->labels.size = size;
	return false;
}

/* For a task that is not the current one. */
static __always_inline void add_remote_process_labels(struct walk_context *walk)
{
	if (!wants_process_labels())
		return;
	remote_pages_forget();
	bpf_loop(REMOTE_PAGES + 1, try_remote_labels, walk, 0);
}
