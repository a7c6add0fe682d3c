/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* After the native walk: the frames of whichever runtime the process has. */
#pragma once

/* The Makefile includes each runtimes/NAME/walker.h. */
#include "runtimes/interpreter.h"

/* For finding the thread's state, and for its frames and anchors. */
#define MAX_RUNTIME_STEPS (4 * MAX_USER_FRAMES)

#define DISPATCH(KIND, name)                                                           \
	if (walker_is_loaded(RUNTIME_##KIND) && state->binding.kind == RUNTIME_##KIND) \
		outcome = state->steps ? name##_step(cpu) : name##_begin(cpu);

/* Returns whether the walk is over. */
static __always_inline bool take_runtime_step(struct cpu_state *cpu)
{
	struct runtime_state *state = &cpu->runtime;
	enum runtime_step outcome = STEP_FAILED;

	FOR_EACH_INTERPRETER(DISPATCH)
	state->outcome = outcome;
	state->steps++;
	return outcome != STEP_GOES_ON;
}

static long step_current(__u32 step __attribute__((unused)), struct walk_context *walk)
{
	return take_runtime_step(walk->cpu);
}

/* A step that lacked a page is undone, to be taken again. */
static long step_remote(__u32 attempt __attribute__((unused)), struct walk_context *walk)
{
	struct cpu_state *cpu = walk->cpu;
	struct runtime_state *state = &cpu->runtime;
	const struct remote_pages *pages = remote_pages_get();
	__u64 depth = cpu->depth, runtime_depth = cpu->runtime_depth;

	if (!pages)
		return true;
	bpf_probe_read_kernel(&state->before_step, sizeof(state->walk), &state->walk);

	bool is_over = take_runtime_step(cpu);

	if (!pages->wanted) {
		if (pages->count > REMOTE_PAGES / 2)
			remote_pages_forget();
		return is_over;
	}
	bpf_probe_read_kernel(&state->walk, sizeof(state->walk), &state->before_step);
	cpu->depth = depth;
	cpu->runtime_depth = runtime_depth;
	state->steps--;
	state->outcome = STEP_FAILED;
	return !remote_pages_fetch(walk->remote_task);
}

/* Returns false if there is nothing to walk. */
GLOBAL int prepare_runtime_walk(struct cpu_state *cpu)
{
	if (!cpu)
		return false;

	struct runtime_state *state = &cpu->runtime;
	const struct address_space *space = &cpu->spaces[masked(cpu->space, SPACES)];

	state->was_met = cpu->met_runtime || (cpu->reused && state->was_met);
	/* A whole stack that never entered the runtime has none of its frames. */
	if (!space->runtime.kind || cpu->is_32_bit || !settings.may_read_user ||
	    !(state->was_met || cpu->end > WALK_ROOT))
		return false;
	/* A JIT's frames are there already. */
	if (cpu->runtime_depth ||
	    (loaded_runtimes() & JIT_KINDS) >> masked(space->runtime.kind, 32) & 1)
		return false;
	state->binding = space->runtime;
	state->code_seed = hash_word(hash_word(settings.hash_seed, cpu->generation),
				     space->start_time + space->exec_id);
	state->outcome = STEP_FAILED;
	state->steps = 0;
	state->walk.native = cpu->first_user;
	state->walk.frames_left = cpu->depth_limit - cpu->first_user;
	return true;
}

/* Until its walker is loaded, a runtime's stacks are cut before their first frame. */
static __always_inline void walk_runtime(struct cpu_state *cpu, struct task_struct *remote_task,
					 bool of_another_task)
{
	struct walk_context walk = { cpu, remote_task };

	if (!prepare_runtime_walk(cpu))
		return;
	if (loaded_runtimes() && of_another_task) {
		remote_pages_forget();
		bpf_loop(8 * MAX_RUNTIME_STEPS, step_remote, &walk, 0);
	} else if (loaded_runtimes()) {
		bpf_loop(MAX_RUNTIME_STEPS, step_current, &walk, 0);
	}
	if (cpu->runtime.outcome != STEP_DONE && cpu->depth < MAX_FRAMES)
		runtime_push(cpu, runtime_word(WORD_CUT, 0));
}

/* Inline, since older kernels allow only eight levels of calls. */
static __always_inline void walk_current_runtime(struct cpu_state *cpu)
{
	walk_runtime(cpu, NULL, false);
}
