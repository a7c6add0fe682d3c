/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* After the native walk: the frames of whichever interpreter the process runs. */
#pragma once

#include "runtimes/python.h"

/* The thread's id as its own process sees it. */
static __always_inline __u32 own_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, nr);
}

static __always_inline void walk_runtime(struct cpu_state *cpu, struct task_struct *remote_task,
					 bool is_remote)
{
	struct runtime_state *script = &cpu->runtime;
	const struct address_space *space = &cpu->spaces[masked(cpu->space, SPACES)];

	/* A whole stack that never entered the interpreter has none of its frames. */
	if (!space->runtime.kind || cpu->is_32_bit || !settings.may_read_user ||
	    !(cpu->met_runtime || cpu->end > WALK_ROOT))
		return;
	script->interpreter = space->runtime;
	script->tid = own_id((void *)cpu->task);
	script->code_seed = hash_word(hash_word(settings.hash_seed, cpu->generation),
				      space->start_time + space->exec_id);
	script->native = cpu->first_user;
	script->frames_left = cpu->depth_limit - cpu->first_user;
	if (!python_walk(cpu, remote_task, is_remote) && cpu->runtime_depth)
		script_push(cpu, SCRIPT_CUT, 0);
}

GLOBAL int walk_current_runtime(struct cpu_state *cpu)
{
	if (cpu)
		walk_runtime(cpu, NULL, false);
	return 0;
}
