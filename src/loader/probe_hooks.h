/* The programs and maps of probes, of the heap and of wakeups. A NULL plan needs none. */
#pragma once

#include "source/plan.h"

struct sampler_bpf;

/* Before the skeleton is loaded, with the rest of its settings filled in. */
void probe_hooks_enable(struct sampler_bpf *skeleton, const struct probe_plan *plan);
/* The walkers that the programs of `first` jump to. */
void probe_hooks_choose_walkers(const struct sampler_bpf *first, struct sampler_bpf *skeleton);

struct probe_hooks;

/* The skeleton and the plan must outlive the result. */
int probe_hooks_attach(struct sampler_bpf *skeleton, const struct probe_plan *plan,
		       struct probe_hooks **ret, struct error *err);
void probe_hooks_free(struct probe_hooks *hooks);
DEFINE_AUTO_FREE(probe_hooks)

/* Counts as lost the timed calls of processes that have ended. */
void probe_hooks_sweep_calls(struct probe_hooks *hooks);

struct held_block {
	struct block_key key;
	struct live_block block;
};

typedef VECTOR(struct held_block) held_block_list;

/* Appends the sampled blocks that are held, and forgets those of ended processes, or all. */
void probe_hooks_sweep_blocks(struct probe_hooks *hooks, bool all, held_block_list *blocks);
