/* HotSpot: from the walker's words to names. docs/runtimes.md says why they can be trusted. */
#include "runtime/jvm/jvm.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "profile/labels.h"
#include "runtime/exports.h"
#include "runtime/jvm/fields.h"
#include "runtime/jvm/kept_code.h"
#include "runtime/jvm/processes.h"

/* For code without a source file. */
#define JAVA_OBJECT "[java]"
#define UNKNOWN_NAME "[unknown Java frame]"

/* With more, an era ends: the walker sends again what it still meets, and the rest is dropped. */
#define ERA_BYTES (6 << 20)
/* Words of the era before come for so long. */
#define ERA_DRAINS 3

#define COMM_LENGTH 15
/* Listing threads takes at most one part in so many of the time. */
#define LISTING_PAUSE 500
#define LEAST_LISTING_PAUSE_NS (20 * NS_PER_MS)

struct era {
	struct kept_code code;
	struct intern threads; /* by thread_key, for when they have ended */
	VECTOR(uint32_t) thread_names;
};

struct thread_key {
	uint64_t label, pid;
};

/* Ids of the segment's texts, where 0 is none. */
struct line_key {
	uint32_t name, file, line;
};

struct java_segment {
	struct intern texts;
	struct intern frames; /* arrays of line_key */
	VECTOR(char *) notes;
	VECTOR(struct runtime_line) lines; /* of all frames, once resolved */
};

struct jvms {
	struct processes processes;
	struct era era, last_era;
	unsigned int era_drains;
	uint64_t next_listing_ns;
	struct java_segment open;
	struct intern words; /* that the open segment has */
	VECTOR(uint32_t) frames;
};

static void *start(const struct runtime_ops *runtime __attribute__((unused)))
{
	struct jvms *jvms = xcalloc(1, sizeof(*jvms));

	jvms->words = INTERN_FIXED(uint64_t);
	return jvms;
}

static void share(void *state, struct runtime_tables *tables)
{
	((struct jvms *)state)->processes.tables = tables;
}

static void era_deinit(struct era *era)
{
	kept_code_deinit(&era->code);
	intern_deinit(&era->threads);
	vector_deinit(&era->thread_names);
}

static size_t era_bytes(const struct era *era)
{
	return kept_code_bytes(&era->code) + intern_memory(&era->threads);
}

static size_t words_bytes(const struct jvms *jvms)
{
	return intern_memory(&jvms->words) + jvms->frames.capacity * sizeof(uint32_t);
}

static void forget_words(struct jvms *jvms)
{
	intern_deinit(&jvms->words);
	vector_deinit(&jvms->frames);
}

static void segment_deinit(struct java_segment *segment)
{
	intern_deinit(&segment->texts);
	intern_deinit(&segment->frames);
	vector_for_each(text, &segment->notes)
		free(*text);
	vector_deinit(&segment->notes);
	vector_deinit(&segment->lines);
}

static void stop(void *state)
{
	struct jvms *jvms = state;

	processes_deinit(&jvms->processes);
	era_deinit(&jvms->era);
	era_deinit(&jvms->last_era);
	segment_deinit(&jvms->open);
	forget_words(jvms);
	free(jvms);
}

static const char *thread_name(const struct era *era, const struct thread_key *key)
{
	uint32_t id;

	return intern_find(&era->threads, key, sizeof(*key), &id)
		       ? intern_string(&era->code.texts, era->thread_names.items[id])
		       : NULL;
}

static void read_thread_name(struct era *era, const struct vm *vm, const struct thread_key *key)
{
	auto_mem char *name = vm_thread_name(vm, key->label);

	if (!name)
		return;

	uint32_t id = intern_add(&era->threads, key, sizeof(*key));

	vector_resize(&era->thread_names, era->threads.count);
	era->thread_names.items[id] = intern_add_string(&era->code.texts, name);
}

/* A thread that waits to the end has its first sample when its name can no longer be read. */
static void list_threads(struct jvms *jvms)
{
	uint64_t start_ns = monotonic_ns(), used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (start_ns < jvms->next_listing_ns)
		return;
	vector_for_each(process, &jvms->processes.list) {
		auto_vector label_vector labels = { 0 };

		if (process->slot)
			vm_list_threads(&process->vm, &labels);
		vector_for_each(label, &labels) {
			const struct thread_key key = { *label, process->pid };

			if (!thread_name(&jvms->era, &key))
				read_thread_name(&jvms->era, &process->vm, &key);
		}
	}
	used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
	jvms->next_listing_ns = start_ns + MAX(LISTING_PAUSE * used_ns, LEAST_LISTING_PAUSE_NS);
}

static void begin_drain(void *state, struct time_span sampled __attribute__((unused)))
{
	struct jvms *jvms = state;

	processes_begin_drain(&jvms->processes);
	if (jvms->era_drains < ERA_DRAINS) {
		if (++jvms->era_drains == ERA_DRAINS)
			era_deinit(&jvms->last_era);
	} else if (era_bytes(&jvms->era) + words_bytes(jvms) > ERA_BYTES) {
		jvms->last_era = take_leaving(jvms->era, (struct era){ 0 });
		jvms->era_drains = 0;
		forget_words(jvms);
		processes_reseed(&jvms->processes);
	}
	list_threads(jvms);
}

static bool claim(void *state, pid_t pid)
{
	return processes_examine(&((struct jvms *)state)->processes, pid, 0);
}

static void learn(void *state, const struct record *header)
{
	const struct jvm_record *record = (const struct jvm_record *)header;
	struct jvms *jvms = state;
	const struct process *process = processes_find(&jvms->processes, (pid_t)record->pid);

	if (record->type == JVM_PROCESS)
		processes_examine(&jvms->processes, (pid_t)record->pid, record->method);
	else if (process)
		kept_code_add(&jvms->era.code, &process->vm, record);
}

static uint32_t add_frame(struct java_segment *segment, const struct java_line *lines, size_t count)
{
	struct line_key keys[MAX_SCOPES];

	for (size_t i = 0; i < count; i++)
		keys[i] = (struct line_key){
			1 + intern_add_string(&segment->texts, lines[i].name),
			lines[i].file ? 1 + intern_add_string(&segment->texts, lines[i].file) : 0,
			lines[i].line
		};
	return intern_add(&segment->frames, keys, count * sizeof(*keys));
}

static uint32_t add(void *state, const struct sampled_code *code)
{
	struct jvms *jvms = state;
	struct java_line lines[MAX_SCOPES];
	uint32_t id;

	if (intern_find(&jvms->words, &code->place, sizeof(code->place), &id))
		return jvms->frames.items[id];

	struct kept_code *kept = &jvms->era.code;
	const struct kept_entry *entry = kept_code_find(kept, kept_word_serial(code->place));

	if (!entry) {
		kept = &jvms->last_era.code;
		entry = kept_code_find(kept, kept_word_serial(code->place));
	}
	/* Another CPU may have sent it to the next buffer, so this is not remembered. */
	if (!entry)
		return add_frame(&jvms->open, &(struct java_line){ .name = UNKNOWN_NAME }, 1);

	const struct process *process = processes_find(&jvms->processes, entry->pid);
	size_t count = kept_code_lines(kept, entry, process ? &process->vm : NULL,
				       kept_word_place(code->place), lines);

	id = add_frame(&jvms->open, lines, count);
	intern_add(&jvms->words, &code->place, sizeof(code->place));
	vector_push(&jvms->frames, id);
	return id;
}

/* The name is read later than the sample was taken, so it must fit the one that the kernel had. */
static bool name_fits(const char *name, const char *comm, const struct process *process)
{
	const char *dots = strstr(comm, "..");
	size_t length = strlen(name);

	if (!strcmp(comm, process->comm) || !strncmp(name, comm, COMM_LENGTH))
		return true;
	/* Java 25 leaves out the middle. */
	return dots && length > COMM_LENGTH && !strncmp(name, comm, dots - comm) &&
	       !strcmp(name + length - strlen(dots + 2), dots + 2);
}

void jvm_decode_thread(struct label_draft *draft, const struct sent_label *label)
{
	struct jvms *jvms = runtimes_state(draft->decoder->runtimes, RUNTIME_JVM);
	const struct process *process = processes_find(&jvms->processes, draft->pid);
	const struct thread_key key = { label->number, draft->pid };

	if (!process)
		return;
	read_thread_name(&jvms->era, &process->vm, &key);

	const char *name = thread_name(&jvms->era, &key) ?: thread_name(&jvms->last_era, &key);

	if (name && name_fits(name, draft->comm, process))
		draft_text(draft, LABEL_COMM, name);
}

static size_t segment_bytes(const void *state)
{
	const struct jvms *jvms = state;

	return intern_memory(&jvms->open.texts) + intern_memory(&jvms->open.frames) +
	       era_bytes(&jvms->era) + era_bytes(&jvms->last_era) + words_bytes(jvms);
}

static void *end_segment(void *state)
{
	struct jvms *jvms = state;
	struct processes *processes = &jvms->processes;
	struct java_segment *closed = xmalloc(sizeof(*closed));

	*closed = take_leaving(jvms->open, (struct java_segment){ 0 });
	forget_words(jvms);
	while (processes->notes_given < processes->notes.count)
		vector_push(&closed->notes,
			    xstrdup(intern_string(&processes->notes, processes->notes_given++)));
	return closed;
}

static const char *text_of(const struct java_segment *segment, uint32_t id)
{
	return id ? intern_string(&segment->texts, id - 1) : NULL;
}

static void resolve(void *closed)
{
	struct java_segment *segment = closed;

	vector_for_each(text, &segment->notes)
		note("%s", *text);
	for (uint32_t id = 0; id < segment->frames.count; id++) {
		size_t size;
		const struct line_key *keys = intern_key(&segment->frames, id, &size);

		for (size_t i = 0; i < size / sizeof(*keys); i++)
			vector_push(&segment->lines,
				    (struct runtime_line){ text_of(segment, keys[i].name),
							   text_of(segment, keys[i].file),
							   keys[i].line });
	}
}

static struct runtime_code get(const void *closed, uint32_t index)
{
	const struct java_segment *segment = closed;
	size_t size;
	const struct line_key *first = intern_key(&segment->frames, 0, NULL);
	const struct line_key *keys = intern_key(&segment->frames, index, &size);
	const struct runtime_line *lines = &segment->lines.items[keys - first];
	size_t count = size / sizeof(*keys);

	return (struct runtime_code){ .language = LANGUAGE_JAVA,
				      .is_interpreted = true,
				      .object = lines[count - 1].file ?: JAVA_OBJECT,
				      .address = keys->line,
				      .line_count = count,
				      .lines = lines };
}

static void free_segment(void *closed)
{
	segment_deinit(closed);
	free(closed);
}

static const struct naming_ops naming = {
	.start = start,
	.stop = stop,
	.begin_drain = begin_drain,
	.learn = learn,
	.claim = claim,
	.share = share,
	.add = add,
	.segment_bytes = segment_bytes,
	.end_segment = end_segment,
	.resolve = resolve,
	.get = get,
	.free_segment = free_segment,
};

/* The layout is in the process: a binding only makes the walker ask for it. */
static void detect(const struct elf_file *elf, struct detection *found)
{
	found->binding.loop = export_address(elf, "JNI_CreateJavaVM");
}

const struct runtime_ops jvm_runtime = {
	.language = LANGUAGE_JAVA,
	.file_names = "@(libjvm.so|libjli.so|java)",
	.marker = "gHotSpotVMStructs",
	.detect = detect,
	.naming = &naming,
};
