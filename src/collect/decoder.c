#include "collect/decoder.h"

#include <string.h>

#include "runtime/interleave.h"
#include "runtime/interpreter.h"

/* What lasts for one buffer. */
struct pass {
	const struct intake *to;
	const struct buffer *buffer;
	bool kernel_listed;
	pid_t pid; /* of the sample at hand */
	VECTOR(uint32_t) chain;
	frame_vector frames, stack_pointers;
	struct intern script_words;
	VECTOR(uint32_t) script_frames; /* of `script_words` */
	struct intern jit_stacks;
	VECTOR(uint32_t) jit_chains; /* of `jit_stacks` */
};

static uint32_t add_script_frame(struct pass *pass, uint64_t word)
{
	uint32_t id = intern_add(&pass->script_words, &word, sizeof(word));

	if (id < pass->script_frames.size)
		return pass->script_frames.items[id];

	struct tally *tally = pass->to->tally;
	const struct code_record *code =
		(const void *)(pass->buffer->bytes + 8 * (script_word_value(word) >> 32));
	auto_mem char *function = interpreter_code_text(code, CODE_NAME);
	auto_mem char *file = interpreter_code_text(code, CODE_FILE);
	struct script_line line = { .function = intern_add_string(&tally->script_texts, function),
				    .file = intern_add_string(&tally->script_texts, file),
				    .line = interpreter_code_line(code, (uint32_t)word) };
	struct raw_frame raw = { FRAME_INTERPRETED,
				 intern_add(&tally->script_lines, &line, sizeof(line)) };

	vector_push(&pass->script_frames, tally_frame(tally, raw));
	return pass->script_frames.items[id];
}

static uint32_t add_frame(struct pass *pass, uint64_t frame)
{
	struct raw_frame raw = { .frame = frame };

	if (is_runtime_word(frame))
		return add_script_frame(pass, frame);
	if (frame_is_in_file(frame))
		files_note_use(pass->to->files, frame_file(frame));
	if (frame_is_kernel(frame)) {
		if (!pass->kernel_listed)
			kernel_code_refresh(pass->to->kernel);
		pass->kernel_listed = true;
		raw.owner = kernel_code_owner(pass->to->kernel, frame);
	} else if (frame & FRAME_ANONYMOUS) {
		raw.owner = jit_owner(pass->to->jit, pass->pid, frame - FRAME_ANONYMOUS);
	}
	return tally_frame(pass->to->tally, raw);
}

static uint32_t add_chain(struct pass *pass, enum walk_end end, bool kernel_cut,
			  const void *callers, size_t depth)
{
	const struct chain head = { end, kernel_cut };
	const uint64_t *frames = callers;

	vector_resize(&pass->chain, 1 + depth);
	memcpy(pass->chain.items, &head, sizeof(head));
	/* The kernel gives return addresses, where our own walker gives the call's last byte. */
	for (size_t i = 0; i < depth; i++)
		pass->chain.items[1 + i] = add_frame(pass, frames[i] - frame_is_kernel(frames[i]));
	return intern_add(&pass->to->tally->chains, pass->chain.items,
			  pass->chain.size * sizeof(uint32_t));
}

static void add_samples(struct pass *pass, const struct sample_key *sample, uint32_t chain,
			struct tally_sum sum)
{
	struct tally *tally = pass->to->tally;
	const char *cgroup = cgroups_path(pass->to->cgroups, sample->cgroup, sample->tid);
	struct raw_task task = { .pid = sample->pid,
				 .tid = sample->tid,
				 .cpu = sample->cpu,
				 .cgroup = intern_add_string(&tally->cgroups, cgroup) };

	memcpy(task.comm, sample->comm, strnlen(sample->comm, sizeof(task.comm) - 1));
	tally_add(tally,
		  &(struct tally_key){ .event = sample->event,
				       .task = intern_add(&tally->tasks, &task, sizeof(task)),
				       .chain = chain,
				       .sampled = add_frame(pass, sample->sampled),
				       .innermost = add_frame(pass, sample->innermost) },
		  sum);
}

static void begin_sample(struct pass *pass, const struct sample_key *sample)
{
	pass->pid = sample->pid;
	jit_notice(pass->to->jit, sample->pid);
}

static bool has_jit_frame(const struct stack_record *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		if (!frame_is_kernel(stack->frames[i]) && stack->frames[i] & FRAME_ANONYMOUS)
			return true;
	}
	return false;
}

/* Processes with the same addresses share a stack record, but not the names of their JIT code. */
static uint32_t chain_of_stack(struct pass *pass, struct stack_record *stack, uint32_t position)
{
	if (stack->loader_id)
		return stack->loader_id - 1;
	if (!has_jit_frame(stack)) {
		stack->loader_id = 1 + add_chain(pass, stack->end, stack->kernel_cut, stack->frames,
						 stack->depth);
		return stack->loader_id - 1;
	}

	const uint32_t key[] = { position, pass->pid };
	uint32_t id = intern_add(&pass->jit_stacks, key, sizeof(key));

	if (id == pass->jit_chains.size)
		vector_push(&pass->jit_chains, add_chain(pass, stack->end, stack->kernel_cut,
							 stack->frames, stack->depth));
	return pass->jit_chains.items[id];
}

/* pass->frames holds the native frames, the innermost too, and `words` any of an interpreter. */
static void add_walked(struct pass *pass, struct sample_key key, enum walk_end end, bool kernel_cut,
		       const void *words, size_t word_count, struct tally_sum sum)
{
	frame_vector *frames = &pass->frames;

	if (word_count)
		end = interleave(frames, end, words, word_count, &pass->stack_pointers);
	if (!frames->size)
		vector_push(frames, key.sampled);
	key.innermost = frames->items[0];
	/* Time in the interpreter's loop is that of the line which it runs. */
	if (is_runtime_word(key.innermost) && frame_is_in_file(key.sampled))
		key.sampled = key.innermost;
	add_samples(pass, &key,
		    add_chain(pass, end, kernel_cut, frames->items + 1, frames->size - 1), sum);
}

static void take_count(struct pass *pass, const struct count_record *record)
{
	struct stack_record *stack = (struct stack_record *)(pass->buffer->bytes + record->stack);
	size_t natives = count_native_frames((const uint64_t *)stack->frames, stack->depth);
	struct tally_sum sum = { record->count, record->period };

	begin_sample(pass, &record->key);
	if (natives == stack->depth) {
		add_samples(pass, &record->key, chain_of_stack(pass, stack, record->stack), sum);
		return;
	}
	vector_resize(&pass->frames, 1 + natives);
	pass->frames.items[0] = record->key.innermost;
	memcpy(pass->frames.items + 1, stack->frames, natives * sizeof(uint64_t));
	pass->stack_pointers.size = 0;
	add_walked(pass, record->key, stack->end, stack->kernel_cut, stack->frames + natives,
		   stack->depth - natives, sum);
}

static void take_miss(struct pass *pass, const struct miss_record *miss)
{
	const struct copied_stack copy = { .state = miss->state,
					   .start = miss->stack.start,
					   .bytes = miss->words + miss->depth,
					   .size = miss->stack.size,
					   .interrupted_start = miss->interrupted.start,
					   .interrupted_size = miss->interrupted.size,
					   .mappings = miss->mappings,
					   .mapping_count = miss->mapping_count,
					   .stack_pointers = &pass->stack_pointers };
	size_t limit = pass->to->events->items[miss->key.event].max_stack - miss->user_depth;
	size_t natives = count_native_frames((const uint64_t *)miss->words, miss->depth);

	begin_sample(pass, &miss->key);
	/* The walk starts again at the frame that had no rule. */
	vector_resize(&pass->frames, natives);
	memcpy(pass->frames.items, miss->words, natives * sizeof(uint64_t));
	pass->frames.size--;
	pass->stack_pointers.size = 0;

	enum walk_end end =
		walk_copied_stack(&copy, limit, files_find_rule, pass->to->files, &pass->frames);

	add_walked(pass, miss->key, end, miss->kernel_cut, miss->words + natives,
		   miss->depth - natives, (struct tally_sum){ 1, miss->period });
}

/* Zero if any of the samples has no time. */
static struct jit_span sampled_span(const struct buffer *buffer, size_t event_count)
{
	struct event_totals sum = { 0 };

	for (size_t event = 0; event < event_count; event++) {
		if (buffer->events[event].taken && !buffer->events[event].last_time_ns)
			return (struct jit_span){ 0 };
		event_totals_add(&sum, &buffer->events[event]);
	}
	return (struct jit_span){ sum.first_time_ns, sum.last_time_ns };
}

size_t intake_buffer(const struct intake *intake, const struct buffer *buffer)
{
	struct pass pass = { .to = intake, .buffer = buffer };
	size_t misses = 0;

	files_take_announcements(intake->files, buffer);
	jit_begin_drain(intake->jit, sampled_span(buffer, intake->events->size));
	buffer_for_each(record, buffer) {
		if (record->type == RECORD_COUNT)
			take_count(&pass, (const struct count_record *)record);
		else if (record->type == RECORD_MISS)
			take_miss(&pass, (const struct miss_record *)record);
		else if (record->type == RECORD_CHUNK)
			files_find_rule(intake->files,
					((const struct chunk_record *)record)->frame);
		misses += record->type == RECORD_MISS || record->type == RECORD_CHUNK;
	}
	for (size_t event = 0; event < intake->events->size; event++)
		event_totals_add(&intake->tally->events[event], &buffer->events[event]);
	vector_deinit(&pass.chain);
	vector_deinit(&pass.frames);
	vector_deinit(&pass.stack_pointers);
	intern_deinit(&pass.script_words);
	vector_deinit(&pass.script_frames);
	intern_deinit(&pass.jit_stacks);
	vector_deinit(&pass.jit_chains);
	return misses;
}
