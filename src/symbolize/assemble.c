#include "symbolize/assemble.h"

#include <string.h>

#include "base/alloc.h"
#include "unwind/copied_stack.h"

#define MAX_SWITCH_FRAMES 16

typedef VECTOR(uint32_t) id_vector;

static enum walk_end end_of(const struct chain *chain)
{
	return chain->kernel_cut && chain->end < WALK_FIRST_TRUNCATED ? WALK_KERNEL_MAX_STACK
								      : chain->end;
}

/* How many of the chain's callers the sampled function replaces; -1 if it keeps the innermost too.
 */
static int callers_to_skip(struct namer *namer, const struct tally_key *key)
{
	if (key->sampled == key->innermost)
		return 0;

	size_t depth, count = 0;
	const struct chain *chain = tally_chain(namer->tally, key->chain, &depth);
	struct function_place sampled = namer_name(namer, key->sampled).place;
	struct function_place stack[SKID_MAX_CALLS + 1];

	stack[count++] = namer_name(namer, key->innermost).place;
	for (size_t i = 0; i < depth && i < SKID_MAX_CALLS; i++) {
		struct named_frame caller = namer_name(namer, chain->callers[i]);

		/* A few instructions of skid do not take an interpreter into other code. */
		if (caller.is_interpreted)
			break;
		stack[count++] = caller.place;
	}
	return (int)skid_frames_to_drop(&sampled, stack, count) - 1;
}

/* NULL unless the raw frame says how a thread waited. */
static const char *wait_name(const struct tally *tally, uint32_t raw_frame)
{
	static const char *const names[] = { [FRAME_SLEEPING] = SLEEPING_NAME,
					     [FRAME_UNINTERRUPTIBLE] = UNINTERRUPTIBLE_NAME,
					     [FRAME_RUNNABLE] = RUNNABLE_NAME };
	const struct raw_frame *raw = intern_key(&tally->frames, raw_frame, NULL);

	return raw->frame < ARRAY_SIZE(names) ? names[raw->frame] : NULL;
}

static bool is_in_scheduler(struct namer *namer, uint32_t raw_frame)
{
	const struct raw_frame *raw = intern_key(&namer->tally->frames, raw_frame, NULL);
	const char *name =
		frame_is_kernel(raw->frame)
			? kernel_code_name(namer->kernel, raw->owner, raw->frame).function
			: NULL;

	return name && (!strcmp(name, "schedule") || !strcmp(name, "__schedule") ||
			!strcmp(name, "schedule_tail") || !strcmp(name, "__switch_to"));
}

/*
 * The switch itself, and our program within it, are in every off-CPU stack and tell nothing. This
 * counts them as callers_to_skip() does.
 */
static int callers_in_switch(struct namer *namer, const struct tally_key *key)
{
	size_t depth;
	const struct chain *chain = tally_chain(namer->tally, key->chain, &depth);
	int count =
		key->innermost == key->sampled || is_in_scheduler(namer, key->innermost) ? 0 : -1;

	for (size_t i = 0; i < depth && i < MAX_SWITCH_FRAMES; i++) {
		if (is_in_scheduler(namer, chain->callers[i]))
			count = i + 1;
	}
	return count;
}

static uint32_t add_stack(struct namer *namer, const struct tally_key *key, id_vector *frames)
{
	size_t depth;
	const struct chain *chain = tally_chain(namer->tally, key->chain, &depth);
	const char *wait = wait_name(namer->tally, key->sampled);
	struct named_frame callee =
		wait ? (struct named_frame){ .frame = profile_builder_marker(namer->builder, wait) }
		     : namer_name(namer, key->sampled);
	int skipped = wait ? callers_in_switch(namer, key) : callers_to_skip(namer, key);
	bool cut_to_mark = chain->kernel_cut;

	frames->size = 0;
	vector_push(frames, callee.frame);
	for (int i = skipped; i < (int)depth; i++) {
		uint32_t raw = i < 0 ? key->innermost : chain->callers[i];

		callee = i >= 0 && callee.is_kernel_entry ? namer_name_interrupted(namer, raw)
							  : namer_name(namer, raw);
		if (cut_to_mark && !callee.is_kernel) {
			vector_push(frames, profile_builder_marker(namer->builder, TRUNCATED_NAME));
			cut_to_mark = false;
		}
		vector_push(frames, callee.frame);
	}
	if (chain->end == WALK_STACK_UNAVAILABLE)
		vector_push(frames, profile_builder_marker(namer->builder, STACK_UNAVAILABLE_NAME));
	else if (cut_to_mark || chain->end >= WALK_FIRST_TRUNCATED)
		vector_push(frames, profile_builder_marker(namer->builder, TRUNCATED_NAME));
	return profile_builder_stack(namer->builder, frames->items, frames->size);
}

static uint32_t add_task(struct namer *namer, uint32_t id)
{
	const struct raw_task *task = intern_key(&namer->tally->tasks, id, NULL);

	return profile_builder_task(
		namer->builder,
		&(struct profile_task){
			.pid = task->pid,
			.tid = task->tid,
			.cpu = task->cpu,
			.comm = task->comm,
			.cgroup = intern_string(&namer->tally->cgroups, task->cgroup) });
}

/*
 * Two gaps say nothing. A clock counts on at a privilege level that it does not sample. And a
 * tracepoint's counter sees no hit that the program missed, but it does see those that it dropped.
 */
static uint64_t unsampled(const struct event *event, uint64_t count, uint64_t period_seen)
{
	if (event->hook != HOOK_OVERFLOW ||
	    (event_is_clock(event) && (event->attr.exclude_user || event->attr.exclude_kernel)))
		return 0;
	return count > period_seen ? count - period_seen : 0;
}

static void add_loss(struct profile_builder *builder, uint32_t event, const char *reason,
		     uint64_t count)
{
	if (count)
		profile_builder_add_loss(builder, event, reason, count);
}

static void add_event(struct profile_builder *builder, const struct event *event,
		      const struct event_totals *totals, const struct counter_reading *reading,
		      const uint64_t *walk_ends)
{
	auto_mem char *attributes = event_attributes(event);
	struct profile_event_info info = {
		.attributes = attributes,
		.throttled = reading->throttled,
		.name = event->name,
		.requested = event->requested,
		.replaced = event->replaced,
		.desc = event_describe(event),
		.precise_ip = event->attr.precise_ip,
		.has_stacks = event->call_graph != CALL_GRAPH_NO,
		.taken = totals->taken,
		.count = reading->value + totals->blocked_ns,
		.enabled_ns = reading->enabled_ns,
		.running_ns = reading->running_ns,
		.unsampled = unsampled(event, reading->value, totals->period_seen),
		.has_times = totals->first_time_ns,
		.first_time_ns = totals->first_time_ns,
		.last_time_ns = totals->last_time_ns,
	};

	for (int end = WALK_FIRST_TRUNCATED; end < WALK_END_COUNT; end++)
		info.truncated += walk_ends[end];

	uint32_t index = profile_builder_event(builder, &info);

	for (int end = 0; end < WALK_END_COUNT; end++) {
		if (walk_ends[end])
			profile_builder_add_walk_end(builder, index, walk_end_name(end),
						     walk_ends[end]);
	}
	add_loss(builder, index, "buffer-full", totals->lost_to_full_buffer);
	add_loss(builder, index, "new-cpu", totals->strays[STRAY_UNKNOWN_CPU]);
	add_loss(builder, index, "nested", totals->strays[STRAY_NESTED]);
}

void assemble_profile(struct namer *namer, const event_list *events,
		      const struct counter_reading *readings)
{
	const struct tally *tally = namer->tally;
	uint64_t walk_ends[MAX_EVENTS][WALK_END_COUNT] = { 0 };
	auto_vector id_vector tasks = { 0 };
	auto_vector id_vector frames = { 0 };

	for (uint32_t id = 0; id < tally->keys.count; id++) {
		const struct tally_key *key = intern_key(&tally->keys, id, NULL);

		walk_ends[key->event][end_of(tally_chain(tally, key->chain, NULL))] +=
			tally->sums.items[id].count;
	}
	for (size_t i = 0; i < events->size; i++)
		add_event(namer->builder, &events->items[i], &tally->events[i], &readings[i],
			  walk_ends[i]);

	vector_resize(&tasks, tally->tasks.count);
	for (uint32_t id = 0; id < tally->tasks.count; id++)
		tasks.items[id] = add_task(namer, id);
	for (uint32_t id = 0; id < tally->keys.count; id++) {
		const struct tally_key *key = intern_key(&tally->keys, id, NULL);

		profile_builder_add_sample(namer->builder, key->event,
					   &(struct profile_sample){
						   .labels = tasks.items[key->task],
						   .stack = add_stack(namer, key, &frames),
						   .count = tally->sums.items[id].count,
						   .weight = tally->sums.items[id].period,
					   });
	}
}
