/* The sum of all drains: frames, stacks and counts, each stored once, none of them named yet. */
#pragma once

#include "base/intern.h"
#include "loader/buffer.h"

struct raw_frame {
	uint64_t frame;
	uint64_t owner; /* of a kernel or JIT address; for FRAME_INTERPRETED, one of `script_lines`
			 */
};

struct script_line {
	uint32_t function, file; /* in `script_texts` */
	uint32_t line;
};

/* A chain is this, then the ids of its raw frames from the innermost caller outwards. */
struct chain {
	uint16_t end; /* enum walk_end */
	uint16_t kernel_cut;
	uint32_t callers[];
};

struct raw_task {
	uint32_t pid, tid, cpu;
	uint32_t cgroup; /* in `cgroups` */
	char comm[16];
};

struct tally_key {
	uint32_t event, task, chain;
	uint32_t sampled, innermost;
};

struct tally_sum {
	uint64_t count, period;
};

struct tally {
	struct intern frames, chains, tasks, cgroups, keys;
	struct intern script_lines, script_texts;
	VECTOR(struct tally_sum) sums; /* of `keys` */
	struct event_totals events[MAX_EVENTS];
};

void tally_init(struct tally *tally);
void tally_deinit(struct tally *tally);

/* Forgets the counts. Ids of frames stay valid. */
void tally_restart(struct tally *tally);

uint32_t tally_frame(struct tally *tally, struct raw_frame frame);
const struct chain *tally_chain(const struct tally *tally, uint32_t id, size_t *depth_or_null);
void tally_add(struct tally *tally, const struct tally_key *key, struct tally_sum sum);
