#include "profile/builder.h"

#include <string.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "profile/cgroup_path.h"

#define UNKNOWN_CODE "[unknown]"

/* Strings move while the builder grows, so keys hold their ids until the end. */
struct mapping_key {
	uint32_t path, build_id;
	uint64_t kind, size, mtime_ns;
};

struct function_key {
	uint32_t name, raw_name, file;
};

/* The frame's lines follow it, so it is only aligned for them. */
struct frame_key {
	uint32_t address_low, address_high, mapping;
};

struct task_key {
	int32_t pid, tid, cpu;
	uint32_t comm, cgroup, unit, container;
};

struct sample_key {
	uint32_t task, stack;
};

struct tally_draft {
	uint32_t reason;
	uint64_t count;
};

typedef VECTOR(struct tally_draft) tally_list;

struct event_draft {
	struct profile_event_info info;
	uint32_t name, requested, unit, attributes;
	struct intern sample_ids;
	VECTOR(struct profile_sample) samples;
	tally_list losses, walk_ends;
};

struct profile_builder {
	uint64_t start_time_ns, duration_ns;
	struct profile_cpu_time cpu_time;
	struct intern strings, mappings, functions, frames, stacks, tasks;
	VECTOR(struct event_draft) events;
	VECTOR(uint32_t) scratch;
};

/* A profile and the blocks that it points into. */
struct owned_profile {
	struct profile profile;
	VECTOR(void *) blocks;
};

struct profile_builder *profile_builder_new(void)
{
	struct profile_builder *builder = xcalloc(1, sizeof(*builder));

	builder->mappings = INTERN_FIXED(struct mapping_key);
	builder->functions = INTERN_FIXED(struct function_key);
	builder->tasks = INTERN_FIXED(struct task_key);
	return builder;
}

void profile_builder_free(struct profile_builder *builder)
{
	if (!builder)
		return;
	vector_for_each(event, &builder->events) {
		intern_deinit(&event->sample_ids);
		vector_deinit(&event->samples);
		vector_deinit(&event->losses);
		vector_deinit(&event->walk_ends);
	}
	vector_deinit(&builder->events);
	vector_deinit(&builder->scratch);
	intern_deinit(&builder->strings);
	intern_deinit(&builder->mappings);
	intern_deinit(&builder->functions);
	intern_deinit(&builder->frames);
	intern_deinit(&builder->stacks);
	intern_deinit(&builder->tasks);
	free(builder);
}

void profile_builder_set_time(struct profile_builder *builder, uint64_t start_time_ns,
			      uint64_t duration_ns)
{
	builder->start_time_ns = start_time_ns;
	builder->duration_ns = duration_ns;
}

void profile_builder_set_cpu_time(struct profile_builder *builder, struct profile_cpu_time cpu_time)
{
	builder->cpu_time = cpu_time;
}

static uint32_t add_string(struct profile_builder *builder, const char *text)
{
	auto_mem char *repaired = NULL;

	if (!text)
		text = "";
	else if (u8_check((const uint8_t *)text, strlen(text)))
		text = repaired = text_valid_utf8(text);
	return intern_add_string(&builder->strings, text);
}

uint32_t profile_builder_mapping(struct profile_builder *builder,
				 const struct profile_mapping *mapping)
{
	struct mapping_key key = { add_string(builder, mapping->path),
				   add_string(builder, mapping->build_id), mapping->kind,
				   mapping->size, mapping->mtime_ns };

	return intern_add(&builder->mappings, &key, sizeof(key));
}

uint32_t profile_builder_function(struct profile_builder *builder,
				  const struct profile_function *function)
{
	struct function_key key = { add_string(builder, function->name),
				    add_string(builder, function->raw_name),
				    add_string(builder, function->file) };

	return intern_add(&builder->functions, &key, sizeof(key));
}

static struct profile_line line_named(struct profile_builder *builder, const char *name)
{
	struct profile_function function = { .name = name, .raw_name = name };

	return (struct profile_line){ .function = profile_builder_function(builder, &function) };
}

uint32_t profile_builder_frame(struct profile_builder *builder, const struct profile_frame *frame)
{
	struct frame_key key = { frame->address, frame->address >> 32, frame->mapping };
	const struct profile_line *lines = frame->lines;
	size_t lines_size = frame->line_count * sizeof(*lines);
	struct profile_line unknown;

	if (!lines_size) {
		unknown = line_named(builder, UNKNOWN_CODE);
		lines = &unknown;
		lines_size = sizeof(unknown);
	}
	vector_reserve(&builder->scratch, (sizeof(key) + lines_size) / sizeof(uint32_t));
	memcpy(mempcpy(builder->scratch.items, &key, sizeof(key)), lines, lines_size);
	return intern_add(&builder->frames, builder->scratch.items, sizeof(key) + lines_size);
}

uint32_t profile_builder_marker(struct profile_builder *builder, const char *name)
{
	struct profile_mapping mapping = { .kind = CODE_MARKER };
	struct profile_line line = line_named(builder, name);
	struct profile_frame frame = { .mapping = profile_builder_mapping(builder, &mapping),
				       .line_count = 1,
				       .lines = &line };

	return profile_builder_frame(builder, &frame);
}

uint32_t profile_builder_stack(struct profile_builder *builder, const uint32_t *leaf_first,
			       uint32_t depth)
{
	if (depth)
		return intern_add(&builder->stacks, leaf_first, depth * sizeof(*leaf_first));

	uint32_t unknown = profile_builder_marker(builder, UNKNOWN_CODE);

	return intern_add(&builder->stacks, &unknown, sizeof(unknown));
}

uint32_t profile_builder_task(struct profile_builder *builder, const struct profile_task *task)
{
	auto_mem char *unit = task->cgroup && !task->unit ? cgroup_path_unit(task->cgroup) : NULL;
	auto_mem char *container =
		task->cgroup && !task->container ? cgroup_path_container(task->cgroup) : NULL;
	struct task_key key = { task->pid,
				task->tid,
				task->cpu,
				add_string(builder, task->comm),
				add_string(builder, task->cgroup),
				add_string(builder, task->unit ?: unit),
				add_string(builder, task->container ?: container) };

	return intern_add(&builder->tasks, &key, sizeof(key));
}

uint32_t profile_builder_event(struct profile_builder *builder,
			       const struct profile_event_info *info)
{
	vector_push(&builder->events,
		    (struct event_draft){ .sample_ids = INTERN_FIXED(struct sample_key) });
	profile_builder_update_event(builder, builder->events.size - 1, info);
	return builder->events.size - 1;
}

void profile_builder_update_event(struct profile_builder *builder, uint32_t event,
				  const struct profile_event_info *info)
{
	struct event_draft *draft = &builder->events.items[event];

	draft->info = *info;
	draft->name = add_string(builder, info->name);
	draft->requested = add_string(builder, info->requested);
	draft->unit = add_string(builder, info->unit);
	draft->attributes = add_string(builder, info->attributes);
}

void profile_builder_add_sample(struct profile_builder *builder, uint32_t event,
				const struct profile_sample *sample)
{
	struct event_draft *draft = &builder->events.items[event];
	struct sample_key key = { sample->task, sample->stack };
	uint32_t id = intern_add(&draft->sample_ids, &key, sizeof(key));

	if (id == draft->samples.size) {
		vector_push(&draft->samples, *sample);
	} else {
		draft->samples.items[id].count += sample->count;
		draft->samples.items[id].weight += sample->weight;
	}
}

static void add_tally(tally_list *tallies, uint32_t reason, uint64_t count)
{
	vector_for_each(tally, tallies) {
		if (tally->reason == reason) {
			tally->count += count;
			return;
		}
	}
	vector_push(tallies, (struct tally_draft){ reason, count });
}

void profile_builder_add_loss(struct profile_builder *builder, uint32_t event, const char *reason,
			      uint64_t count)
{
	add_tally(&builder->events.items[event].losses, add_string(builder, reason), count);
}

void profile_builder_add_walk_end(struct profile_builder *builder, uint32_t event,
				  const char *reason, uint64_t count)
{
	add_tally(&builder->events.items[event].walk_ends, add_string(builder, reason), count);
}

static size_t bytes_of_table(const struct intern *table)
{
	return table->bytes.size + table->ends.size * sizeof(size_t) +
	       table->slot_count * sizeof(uint64_t);
}

size_t profile_builder_bytes(const struct profile_builder *builder)
{
	size_t bytes = bytes_of_table(&builder->strings) + bytes_of_table(&builder->mappings) +
		       bytes_of_table(&builder->functions) + bytes_of_table(&builder->frames) +
		       bytes_of_table(&builder->stacks) + bytes_of_table(&builder->tasks);

	vector_for_each(event, &builder->events)
		bytes += bytes_of_table(&event->sample_ids) +
			 event->samples.size * sizeof(*event->samples.items);
	return bytes;
}

static void *adopt(struct owned_profile *owner, void *block)
{
	vector_push(&owner->blocks, block);
	return block;
}

static void *new_array(struct owned_profile *owner, size_t count, size_t item_size)
{
	return adopt(owner, xcalloc(count, item_size));
}

static int compare_tallies(const void *a, const void *b)
{
	return strcmp(((const struct profile_tally *)a)->reason,
		      ((const struct profile_tally *)b)->reason);
}

/* Sorted, so that no report depends on the order in which reasons turned up. */
static struct profile_tally *finish_tallies(struct owned_profile *owner,
					    const struct intern *strings, const tally_list *drafts)
{
	struct profile_tally *tallies = new_array(owner, drafts->size, sizeof(*tallies));

	for (size_t i = 0; i < drafts->size; i++) {
		tallies[i].reason = intern_string(strings, drafts->items[i].reason);
		tallies[i].count = drafts->items[i].count;
	}
	qsort(tallies, drafts->size, sizeof(*tallies), compare_tallies);
	return tallies;
}

static void finish_events(struct owned_profile *owner, struct profile_builder *builder)
{
	const struct intern *strings = &builder->strings;
	struct profile_event *event = new_array(owner, builder->events.size, sizeof(*event));

	owner->profile.events = event;
	owner->profile.event_count = builder->events.size;
	vector_for_each(draft, &builder->events) {
		intern_deinit(&draft->sample_ids);
		event->info = draft->info;
		event->info.name = intern_string(strings, draft->name);
		event->info.requested = intern_string(strings, draft->requested);
		event->info.unit = intern_string(strings, draft->unit);
		event->info.attributes = intern_string(strings, draft->attributes);
		vector_for_each(sample, &draft->samples) {
			event->reported += sample->count;
			event->weight += sample->weight;
		}
		event->samples = adopt(owner, take(draft->samples.items));
		event->sample_count = draft->samples.size;
		event->losses = finish_tallies(owner, strings, &draft->losses);
		event->loss_count = draft->losses.size;
		event->walk_ends = finish_tallies(owner, strings, &draft->walk_ends);
		event->walk_end_count = draft->walk_ends.size;
		event++;
	}
}

static void finish_stacks(struct owned_profile *owner, struct intern *table)
{
	struct profile_stack *stacks = new_array(owner, table->count, sizeof(*stacks));

	for (uint32_t i = 0; i < table->count; i++) {
		size_t size;

		stacks[i].frames = intern_key(table, i, &size);
		stacks[i].depth = size / sizeof(*stacks[i].frames);
	}
	owner->profile.stacks = stacks;
	owner->profile.stack_count = table->count;
	adopt(owner, take(table->bytes.items));
	intern_deinit(table);
}

static void finish_frames(struct owned_profile *owner, struct intern *table)
{
	struct profile_frame *frames = new_array(owner, table->count, sizeof(*frames));

	for (uint32_t i = 0; i < table->count; i++) {
		size_t size;
		const struct frame_key *key = intern_key(table, i, &size);

		frames[i] = (struct profile_frame){
			.address = (uint64_t)key->address_high << 32 | key->address_low,
			.mapping = key->mapping,
			.line_count = (size - sizeof(*key)) / sizeof(struct profile_line),
			.lines = (const struct profile_line *)(key + 1),
		};
	}
	owner->profile.frames = frames;
	owner->profile.frame_count = table->count;
	adopt(owner, take(table->bytes.items));
}

static void finish_mappings(struct owned_profile *owner, const struct intern *table,
			    const struct intern *strings)
{
	struct profile_mapping *mappings = new_array(owner, table->count, sizeof(*mappings));

	for (uint32_t i = 0; i < table->count; i++) {
		const struct mapping_key *key = intern_key(table, i, NULL);

		mappings[i].path = intern_string(strings, key->path);
		mappings[i].build_id = intern_string(strings, key->build_id);
		mappings[i].kind = key->kind;
		mappings[i].size = key->size;
		mappings[i].mtime_ns = key->mtime_ns;
	}
	owner->profile.mappings = mappings;
	owner->profile.mapping_count = table->count;
}

static void finish_functions(struct owned_profile *owner, const struct intern *table,
			     const struct intern *strings)
{
	struct profile_function *functions = new_array(owner, table->count, sizeof(*functions));

	for (uint32_t i = 0; i < table->count; i++) {
		const struct function_key *key = intern_key(table, i, NULL);

		functions[i].name = intern_string(strings, key->name);
		functions[i].raw_name = intern_string(strings, key->raw_name);
		functions[i].file = intern_string(strings, key->file);
	}
	owner->profile.functions = functions;
	owner->profile.function_count = table->count;
}

static void finish_tasks(struct owned_profile *owner, const struct intern *table,
			 const struct intern *strings)
{
	struct profile_task *tasks = new_array(owner, table->count, sizeof(*tasks));

	for (uint32_t i = 0; i < table->count; i++) {
		const struct task_key *key = intern_key(table, i, NULL);

		tasks[i] = (struct profile_task){ key->pid,
						  key->tid,
						  key->cpu,
						  intern_string(strings, key->comm),
						  intern_string(strings, key->cgroup),
						  intern_string(strings, key->unit),
						  intern_string(strings, key->container) };
	}
	owner->profile.tasks = tasks;
	owner->profile.task_count = table->count;
}

struct profile *profile_builder_finish(struct profile_builder *builder)
{
	struct owned_profile *owner = xcalloc(1, sizeof(*owner));

	owner->profile.start_time_ns = builder->start_time_ns;
	owner->profile.duration_ns = builder->duration_ns;
	owner->profile.cpu_time = builder->cpu_time;
	finish_events(owner, builder);
	finish_stacks(owner, &builder->stacks);
	finish_frames(owner, &builder->frames);
	finish_mappings(owner, &builder->mappings, &builder->strings);
	finish_functions(owner, &builder->functions, &builder->strings);
	finish_tasks(owner, &builder->tasks, &builder->strings);
	adopt(owner, take(builder->strings.bytes.items));
	profile_builder_free(builder);
	return &owner->profile;
}

void profile_free(struct profile *profile)
{
	struct owned_profile *owner = (struct owned_profile *)profile;

	if (!owner)
		return;
	vector_for_each(block, &owner->blocks)
		free(*block);
	vector_deinit(&owner->blocks);
	free(owner);
}
