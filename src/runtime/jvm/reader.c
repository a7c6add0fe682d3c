#include "runtime/jvm/reader.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "runtime/jvm/fields.h"

/* Listing threads takes at most one part in so many of the time. */
#define LISTING_PAUSE 500
#define LEAST_LISTING_PAUSE_NS (20 * NS_PER_MS)

void era_deinit(struct era *era)
{
	kept_code_deinit(&era->code);
	intern_deinit(&era->threads);
	vector_deinit(&era->thread_names);
}

size_t era_bytes(const struct era *era)
{
	return kept_code_bytes(&era->code) + intern_memory(&era->threads);
}

void jvm_batch_deinit(struct jvm_batch *batch)
{
	vector_deinit(&batch->records);
	intern_deinit(&batch->words);
	intern_deinit(&batch->threads);
}

uint32_t java_frames_add(struct java_frames *frames, const struct java_line *lines, size_t count)
{
	struct line_key keys[MAX_SCOPES];

	for (size_t i = 0; i < count; i++)
		keys[i] = (struct line_key){
			1 + intern_add_string(&frames->texts, lines[i].name),
			lines[i].file ? 1 + intern_add_string(&frames->texts, lines[i].file) : 0,
			lines[i].line
		};
	return intern_add(&frames->frames, keys, count * sizeof(*keys));
}

static const char *text_of(const struct java_frames *frames, uint32_t id)
{
	return id ? intern_string(&frames->texts, id - 1) : NULL;
}

size_t java_frames_get(const struct java_frames *frames, uint32_t id,
		       struct java_line lines[MAX_SCOPES])
{
	size_t size;
	const struct line_key *keys = intern_key(&frames->frames, id, &size);

	for (size_t i = 0; i < size / sizeof(*keys); i++)
		lines[i] = (struct java_line){ text_of(frames, keys[i].name),
					       text_of(frames, keys[i].file), keys[i].line };
	return size / sizeof(*keys);
}

void java_frames_deinit(struct java_frames *frames)
{
	intern_deinit(&frames->texts);
	intern_deinit(&frames->frames);
}

static const char *thread_name(const struct era *era, const struct thread_key *key)
{
	uint32_t id;

	return intern_find(&era->threads, key, sizeof(*key), &id)
		       ? intern_string(&era->code.texts, era->thread_names.items[id])
		       : NULL;
}

const char *jvm_reader_thread_name(const struct jvm_reader *reader, const struct thread_key *key)
{
	return thread_name(&reader->era, key) ?: thread_name(&reader->last_era, key);
}

static void read_thread_name(struct jvm_reader *reader, const struct thread_key *key)
{
	const struct process *process = processes_find(&reader->processes, (pid_t)key->pid);
	auto_mem char *name = process ? vm_thread_name(&process->vm, key->label) : NULL;
	struct era *era = &reader->era;

	if (!name)
		return;

	uint32_t id = intern_add(&era->threads, key, sizeof(*key));

	vector_resize(&era->thread_names, era->threads.count);
	era->thread_names.items[id] = intern_add_string(&era->code.texts, name);
}

/* A thread that waits to the end has its first sample when its name can no longer be read. */
static void list_threads(struct jvm_reader *reader)
{
	uint64_t start_ns = monotonic_ns(), used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (start_ns < reader->next_listing_ns)
		return;
	vector_for_each(process, &reader->processes.list) {
		auto_vector label_vector labels = { 0 };

		if (process_is_walked(process))
			vm_list_threads(&process->vm, &labels);
		vector_for_each(label, &labels) {
			const struct thread_key key = { *label, process->pid };

			if (!thread_name(&reader->era, &key))
				read_thread_name(reader, &key);
		}
	}
	used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
	reader->next_listing_ns = start_ns + MAX(LISTING_PAUSE * used_ns, LEAST_LISTING_PAUSE_NS);
}

static void learn(struct jvm_reader *reader, const struct jvm_record *record)
{
	const struct process *process = processes_find(&reader->processes, (pid_t)record->pid);

	if (record->type == JVM_PROCESS)
		processes_examine(&reader->processes, (pid_t)record->pid, record->method);
	else if (process)
		kept_code_add(&reader->era.code, &process->vm, record);
}

static uint32_t read_word(struct jvm_reader *reader, uint64_t word)
{
	struct kept_code *kept = &reader->era.code;
	const struct kept_entry *entry = kept_code_find(kept, kept_word_serial(word));
	struct java_line lines[MAX_SCOPES];

	if (!entry) {
		kept = &reader->last_era.code;
		entry = kept_code_find(kept, kept_word_serial(word));
	}
	if (!entry)
		return NO_JAVA_FRAME;

	const struct process *process = processes_find(&reader->processes, entry->pid);
	size_t count = kept_code_lines(kept, entry, process ? &process->vm : NULL,
				       kept_word_place(word), lines);

	return java_frames_add(&reader->found, lines, count);
}

bool jvm_reader_will_read(const struct jvm_reader *reader)
{
	vector_for_each(process, &reader->processes.list) {
		if (process->state == PROCESS_JVM)
			return true;
	}
	return reader->batch.records.size;
}

void jvm_reader_read_batch(void *context)
{
	struct jvm_reader *reader = context;
	const struct jvm_batch *batch = &reader->batch;

	java_frames_deinit(&reader->found);
	vector_deinit(&reader->word_frames);
	processes_begin_drain(&reader->processes);
	list_threads(reader);
	for (size_t at = 0; at < batch->records.size;) {
		const struct jvm_record *record = (const void *)(batch->records.items + at);

		learn(reader, record);
		at += record->header.size;
	}
	for (uint32_t id = 0; id < batch->words.count; id++)
		vector_push(
			&reader->word_frames,
			read_word(reader, *(const uint64_t *)intern_key(&batch->words, id, NULL)));
	for (uint32_t id = 0; id < batch->threads.count; id++)
		read_thread_name(reader, intern_key(&batch->threads, id, NULL));
}

void jvm_reader_read_thread(void *context)
{
	struct jvm_reader *reader = context;

	read_thread_name(reader, &reader->asked);
}

void jvm_reader_examine_process(void *context)
{
	struct jvm_reader *reader = context;

	processes_examine(&reader->processes, (pid_t)reader->asked.pid, 0);
}

void jvm_reader_free(void *context)
{
	struct jvm_reader *reader = context;

	processes_deinit(&reader->processes);
	era_deinit(&reader->era);
	era_deinit(&reader->last_era);
	jvm_batch_deinit(&reader->batch);
	java_frames_deinit(&reader->found);
	vector_deinit(&reader->word_frames);
	free(reader);
}
