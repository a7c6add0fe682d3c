#include "collect/decoder.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "collect/sample_labels.h"
#include "published/publishers.h"
#include "runtime/interleave.h"

struct task_on_cpu {
	struct task_identity task;
	uint32_t cpu, labels;
};

/* A stack as it was last added, root first, so that the next need not look its callers up again. */
struct path {
	frame_vector words;
	VECTOR(uint32_t) nodes; /* of the first words, as far as they are known */
	uint32_t root;		/* the parent of the first */
	pid_t pid;
	/* Whose it was, if `has_labels`. */
	struct task_on_cpu task;
	uint32_t labels;
	bool has_labels;
};

/* Of one CPU's records. */
struct writer {
	struct path user;
	struct path interleaved; /* with a runtime's frames and the kernel's */
};

/* What lasts for one buffer. */
struct pass {
	const struct decoder *to;
	struct aggregate *aggregate;
	const char *buffer;
	VECTOR(struct writer) writers;
	struct path snapshots;
	frame_vector frames, stack_pointers;
	struct intern tasks;
	VECTOR(uint32_t) labels; /* of `tasks` */
	/* A sum is added one record late, by when its slot has come from memory. */
	struct sum_key pending_key;
	struct sum pending;
	struct slice_span pending_span;
};

/* How a stack ends, and what it counts. */
struct stack_sum {
	enum walk_end end;
	bool kernel_cut;
	struct sum sum;
};

static uint32_t add_frame(struct pass *pass, pid_t pid, uint64_t word)
{
	const struct decoder *to = pass->to;

	if (frame_is_kernel(word))
		word = aggregate_kernel_word(
			pass->aggregate,
			(struct kernel_frame){ word, kernel_code_owner(to->kernel, word) });
	else if (word & FRAME_ANONYMOUS)
		word = frame_word(FRAME_OF_RUNTIME, runtimes_code(to->runtimes, pid, word));
	else
		to->last_use[frame_file(word) % FILE_USE_SLOTS] = to->now;
	return aggregate_frame(pass->aggregate, word);
}

static uint32_t add_node(struct pass *pass, uint32_t parent, pid_t pid, uint64_t word)
{
	if (word == HIDDEN_WORD)
		return parent;
	return prefix_tree_child(&pass->aggregate->stacks, parent, add_frame(pass, pid, word));
}

static uint32_t root_for(struct pass *pass, enum walk_end end)
{
	if (end < WALK_FIRST_TRUNCATED)
		return NO_NODE;
	return add_node(pass, NO_NODE, 0,
			end == WALK_STACK_UNAVAILABLE ? FRAME_STACK_UNAVAILABLE : FRAME_TRUNCATED);
}

/* Keeps the outermost `kept` words, and adds `count` more, which lie `step` apart. */
static void path_set(struct path *path, size_t kept, const uint64_t *words, size_t count,
		     ptrdiff_t step)
{
	vector_reserve(&path->words, kept + count);
	path->words.size = kept + count;
	path->nodes.size = MIN(path->nodes.size, kept);
	for (size_t i = 0; i < count; i++)
		path->words.items[kept + i] = words[(ptrdiff_t)i * step];
}

/* Returns the node of the innermost word. */
static uint32_t path_add(struct pass *pass, struct path *path, enum walk_end end, pid_t pid)
{
	uint32_t node = root_for(pass, end);

	if (path->root != node)
		path->nodes.size = 0;
	/* Processes with the same addresses need not have the same code at them. */
	for (size_t i = 0; path->pid != pid && i < path->nodes.size; i++) {
		if (path->words.items[i] & FRAME_ANONYMOUS)
			path->nodes.size = i;
	}
	path->root = node;
	path->pid = pid;
	if (path->nodes.size)
		node = path->nodes.items[path->nodes.size - 1];
	vector_reserve(&path->nodes, path->words.size);
	for (; path->nodes.size < path->words.size; path->nodes.size++) {
		node = add_node(pass, node, pid, path->words.items[path->nodes.size]);
		path->nodes.items[path->nodes.size] = node;
	}
	return node;
}

static void path_deinit(struct path *path)
{
	vector_deinit(&path->words);
	vector_deinit(&path->nodes);
}

static uint32_t add_labels(struct pass *pass, struct task_on_cpu key)
{
	uint32_t id = intern_add(&pass->tasks, &key, sizeof(key));

	if (id == pass->labels.size) {
		runtimes_notice(pass->to->runtimes, key.task.pid);
		if (pass->to->publishers)
			publishers_notice(pass->to->publishers, key.task.pid);
		vector_push(&pass->labels,
			    decode_labels(
				    pass->to, &key.task, key.cpu,
				    key.labels
					    ? (const struct record *)(pass->buffer + key.labels) - 1
					    : NULL));
	}
	return pass->labels.items[id];
}

static uint32_t labels_of(struct pass *pass, struct path *path,
			  const struct sample_context *context)
{
	struct task_on_cpu task = { context->task, context->cpu, context->labels };

	if (!path->has_labels || memcmp(&path->task, &task, sizeof(task))) {
		path->labels = add_labels(pass, task);
		path->task = task;
		path->has_labels = true;
	}
	return path->labels;
}

/* A sample that was taken as the last segment ended may lie before this one's start. */
static void add_slice(struct pass *pass, uint32_t sum)
{
	int64_t first = (int32_t)(pass->pending_span.first - pass->to->first_slice);
	int64_t end = MIN(first + pass->pending_span.length, MAX_SLICES);

	first = MAX(first, 0);
	vector_push(&pass->aggregate->slices,
		    (struct profile_slice){ sum, first, MAX(end - first, 1), pass->pending.count,
					    pass->pending.period });
}

static void add_pending_sum(struct pass *pass)
{
	if (!pass->pending.count && !pass->pending.period)
		return;

	uint32_t sum = aggregate_add(pass->aggregate, &pass->pending_key, pass->pending);

	if (pass->aggregate->slicing.quantum_ns)
		add_slice(pass, sum);
}

/* `path` has the user frames, and `kernel` those inside them, innermost first. */
static void add_samples(struct pass *pass, const struct sample_context *context, struct path *path,
			const uint64_t *kernel, size_t kernel_depth, const struct stack_sum *stack)
{
	pid_t pid = context->task.pid;
	struct sum_key key = { .labels = labels_of(pass, path, context), .event = context->event };
	uint64_t innermost = kernel_depth ? kernel[0] : path->words.items[path->words.size - 1];
	bool is_whole = stack->end < WALK_FIRST_TRUNCATED;

	key.node = path_add(pass, path, stack->end, pid);
	if (stack->kernel_cut && (is_whole || path->words.size))
		key.node = add_node(pass, key.node, pid, FRAME_TRUNCATED);
	/* The kernel gives return addresses, where our own walker gives the call's last byte. */
	for (size_t i = kernel_depth; i--;)
		key.node = add_node(pass, key.node, pid, kernel[i] - (i > 0));
	/* Time in an interpreter's loop is that of the line which it runs. */
	if (context->sampled == innermost ||
	    (is_runtime_word(innermost) && frame_is_in_file(context->sampled)))
		key.sampled = NO_FRAME;
	else
		key.sampled = add_frame(pass, pid, context->sampled);
	add_pending_sum(pass);
	intern_prefetch(&pass->aggregate->keys, &key, sizeof(key));
	pass->pending_key = key;
	pass->pending = stack->sum;
	pass->pending_span = context->span;
	pass->aggregate
		->walk_ends[context->event]
			   [stack->kernel_cut && is_whole ? WALK_KERNEL_MAX_STACK : stack->end] +=
		stack->sum.count;
}

/* pass->frames holds all native frames, and `words` any of a runtime. */
static void add_flat_stack(struct pass *pass, const struct sample_context *context,
			   struct path *path, const void *words, size_t word_count,
			   struct stack_sum stack)
{
	frame_vector *frames = &pass->frames;
	size_t kernel_depth = 0, shared = 0;

	if (word_count)
		stack.end = interleave(pass->to->runtimes, frames, stack.end, words, word_count,
				       &pass->stack_pointers);
	else
		stack.end = end_without_words(pass->to->runtimes, frames, stack.end);
	if (!frames->size)
		vector_push(frames, context->sampled);
	while (kernel_depth < frames->size && frame_is_kernel(frames->items[kernel_depth]))
		kernel_depth++;

	size_t depth = frames->size - kernel_depth;

	while (shared < MIN(depth, path->words.size) &&
	       path->words.items[shared] == frames->items[frames->size - 1 - shared])
		shared++;
	path_set(path, shared, frames->items + MAX(frames->size - shared, 1) - 1, depth - shared,
		 -1);
	add_samples(pass, context, path, frames->items, kernel_depth, &stack);
}

static void set_frames(struct pass *pass, const void *words, size_t count)
{
	vector_resize(&pass->frames, count);
	memcpy(pass->frames.items, words, count * sizeof(uint64_t));
	pass->stack_pointers.size = 0;
}

static void prefetch_frames(const struct pass *pass, const struct record *next)
{
	const struct count_record *record = (const struct count_record *)next;

	if (!next || next->type != RECORD_COUNT)
		return;
	aggregate_prefetch_frames(pass->aggregate,
				  (const uint64_t *)record->words + record->kernel_depth,
				  record->user_depth);
}

static void decode_count(struct pass *pass, const struct count_record *record)
{
	const uint64_t *kernel = (const uint64_t *)record->words,
		       *user = kernel + record->kernel_depth;
	const struct stack_sum stack = { record->end,
					 record->kernel_cut,
					 { record->count, record->period } };

	if (record->writer >= pass->writers.size)
		vector_resize(&pass->writers, record->writer + 1);

	struct writer *writer = &pass->writers.items[record->writer];

	path_set(&writer->user, record->shared_depth, user, record->user_depth, 1);
	if (!record->runtime_depth) {
		add_samples(pass, &record->context, &writer->user, kernel, record->kernel_depth,
			    &stack);
		return;
	}
	set_frames(pass, kernel, record->kernel_depth);
	for (size_t i = writer->user.words.size; i--;)
		vector_push(&pass->frames, writer->user.words.items[i]);
	add_flat_stack(pass, &record->context, &writer->interleaved, user + record->user_depth,
		       record->runtime_depth, stack);
}

static void decode_snapshot(struct pass *pass, const struct snapshot_record *snapshot)
{
	const struct decoder *to = pass->to;
	const struct copied_stack copy = { .state = snapshot->state,
					   .start = snapshot->stack.start,
					   .bytes = snapshot->words + snapshot->depth,
					   .size = snapshot->stack.size,
					   .interrupted_start = snapshot->interrupted.start,
					   .interrupted_size = snapshot->interrupted.size,
					   .mappings = snapshot->mappings,
					   .mapping_count = snapshot->mapping_count,
					   .compiled_start = snapshot->compiled.start,
					   .compiled_size = snapshot->compiled.size,
					   .compiled_pc = snapshot->compiled_pc,
					   .stack_pointers = &pass->stack_pointers };
	size_t limit = to->events->items[snapshot->context.event].max_stack - snapshot->user_depth;
	size_t natives = count_native_frames((const uint64_t *)snapshot->words, snapshot->depth);

	/* The walk starts again at the frame that had no rule. */
	set_frames(pass, snapshot->words, natives - 1);

	enum walk_end end =
		walk_copied_stack(&copy, limit, to->find_rule, to->rule_context, &pass->frames);

	if (end == WALK_BAD_RETURN_ADDRESS && !snapshot->is_scanned)
		end = WALK_RULES_NOT_LOADED;
	add_flat_stack(pass, &snapshot->context, &pass->snapshots, snapshot->words + natives,
		       snapshot->depth - natives,
		       (struct stack_sum){ end, snapshot->kernel_cut, { 1, snapshot->period } });
}

/* The times are zero if any of the samples has none. */
static struct event_totals sampled_span(const struct buffer *buffer, size_t event_count)
{
	struct event_totals sum = { 0 };

	for (size_t event = 0; event < event_count; event++) {
		if (buffer->events[event].taken && !buffer->events[event].last_time_ns)
			return (struct event_totals){ 0 };
		event_totals_add(&sum, &buffer->events[event]);
	}
	return sum;
}

static void pass_deinit(struct pass *pass)
{
	vector_for_each(writer, &pass->writers) {
		path_deinit(&writer->user);
		path_deinit(&writer->interleaved);
	}
	vector_deinit(&pass->writers);
	path_deinit(&pass->snapshots);
	vector_deinit(&pass->frames);
	vector_deinit(&pass->stack_pointers);
	intern_deinit(&pass->tasks);
	vector_deinit(&pass->labels);
}

static void preview_buffer(struct runtimes *runtimes, const struct buffer *buffer)
{
	buffer_for_each(record, buffer) {
		const struct count_record *count = (const void *)record;
		const struct snapshot_record *snapshot = (const void *)record;

		if (record->type == RECORD_CODE) {
			runtimes_learn(runtimes, record);
		} else if (record->type == RECORD_COUNT) {
			runtimes_preview(runtimes, (const uint64_t *)&count->context.sampled, 1);
			runtimes_preview(runtimes,
					 (const uint64_t *)count->words + count->kernel_depth,
					 count->user_depth + count->runtime_depth);
		} else if (record->type == RECORD_SNAPSHOT) {
			runtimes_preview(runtimes, (const uint64_t *)&snapshot->context.sampled, 1);
			runtimes_preview(runtimes, (const uint64_t *)snapshot->words,
					 snapshot->depth);
		}
	}
	runtimes_end_preview(runtimes);
}

size_t decode_buffer(const struct decoder *decoder, const struct buffer *buffer)
{
	struct pass pass = { .to = decoder,
			     .aggregate = decoder->aggregate,
			     .buffer = buffer->bytes,
			     .tasks = INTERN_FIXED(struct task_on_cpu) };
	struct event_totals span = sampled_span(buffer, decoder->events->size);
	size_t without_rules = 0;

	runtimes_begin_drain(decoder->runtimes, buffer->bytes, span.first_time_ns,
			     span.last_time_ns);
	if (runtimes_learn_first(decoder->runtimes))
		preview_buffer(decoder->runtimes, buffer);
	buffer_for_each(record, buffer) {
		prefetch_frames(&pass, buffer_next(buffer, record));
		if (record->type == RECORD_COUNT)
			decode_count(&pass, (const struct count_record *)record);
		else if (record->type == RECORD_SNAPSHOT)
			decode_snapshot(&pass, (const struct snapshot_record *)record);
		else if (record->type == RECORD_CHUNK)
			decoder->find_rule(decoder->rule_context,
					   ((const struct chunk_record *)record)->frame);
		without_rules += record->type == RECORD_SNAPSHOT || record->type == RECORD_CHUNK;
	}
	add_pending_sum(&pass);
	for (size_t event = 0; event < decoder->events->size; event++)
		event_totals_add(&decoder->aggregate->events[event], &buffer->events[event]);
	pass_deinit(&pass);
	return without_rules;
}
