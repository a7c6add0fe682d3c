/* HotSpot: from the walker's words to names. docs/runtimes.md says why they can be trusted. */
#include "runtime/jvm/jvm.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/timed_thread.h"
#include "profile/labels.h"
#include "runtime/exports.h"
#include "runtime/jvm/reader.h"

/* For code without a source file. */
#define JAVA_OBJECT "[java]"
#define UNKNOWN_NAME "[unknown Java frame]"

/* With more, an era ends: the walker sends again what it still meets, and the rest is dropped. */
#define ERA_BYTES (6 << 20)
/* Words of the era before come for so long. */
#define ERA_DRAINS 3

#define COMM_LENGTH 15
/* For all reads of one drain. */
#define WAIT_NS NS_PER_SECOND
#define STALL_NOTE                                                                           \
	"a process's memory took over a second to read, as it may in swap or on a network, " \
	"so Java frames had no names until it came"

struct java_segment {
	struct java_frames named;
	VECTOR(char *) notes;
	VECTOR(struct runtime_line) lines; /* of all frames, once resolved */
};

struct jvms {
	struct runtime_tables *tables;
	struct timed_thread *thread;
	struct jvm_reader *reader;
	bool is_stalled;     /* then the reader is the thread's */
	bool has_stalled;    /* ever */
	uint64_t wait_ns;    /* left in this drain */
	size_t reader_bytes; /* when it was last ours */
	unsigned int era_drains;

	struct jvm_batch next;
	struct java_segment open;
	struct intern words; /* that the open segment has */
	VECTOR(uint32_t) frames;
};

static struct jvm_batch empty_batch(void)
{
	return (struct jvm_batch){ .words = INTERN_FIXED(uint64_t),
				   .threads = INTERN_FIXED(struct thread_key) };
}

static void *start(const struct runtime_ops *runtime __attribute__((unused)))
{
	struct jvms *jvms = xcalloc(1, sizeof(*jvms));

	jvms->reader = xcalloc(1, sizeof(*jvms->reader));
	jvms->reader->batch = jvms->next = empty_batch();
	jvms->thread = timed_thread_new(jvms->reader, jvm_reader_free);
	jvms->words = INTERN_FIXED(uint64_t);
	return jvms;
}

static void share(void *state, struct runtime_tables *tables)
{
	((struct jvms *)state)->tables = tables;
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
	java_frames_deinit(&segment->named);
	vector_for_each(text, &segment->notes)
		free(*text);
	vector_deinit(&segment->notes);
	vector_deinit(&segment->lines);
}

static void stop(void *state)
{
	struct jvms *jvms = state;

	timed_thread_free(jvms->thread);
	jvm_batch_deinit(&jvms->next);
	segment_deinit(&jvms->open);
	forget_words(jvms);
	free(jvms);
}

/* Returns false if the reader has stalled. */
static bool call_reader(struct jvms *jvms, timed_call *call)
{
	jvms->is_stalled = !timed_thread_call(jvms->thread, call, &jvms->wait_ns);
	if (jvms->is_stalled && !take_leaving(jvms->has_stalled, true))
		vector_push(&jvms->open.notes, xstrdup(STALL_NOTE));
	return !jvms->is_stalled;
}

static void begin_drain(void *state, struct time_span sampled __attribute__((unused)))
{
	struct jvms *jvms = state;
	struct jvm_reader *reader = jvms->reader;

	jvms->wait_ns = WAIT_NS;
	if (jvms->is_stalled && timed_thread_is_running(jvms->thread))
		return;
	/* What the walker sent meanwhile is lost. */
	if (take_leaving(jvms->is_stalled, false))
		processes_reseed(&reader->processes);
	if (jvms->era_drains < ERA_DRAINS) {
		if (++jvms->era_drains == ERA_DRAINS)
			era_deinit(&reader->last_era);
	} else if (era_bytes(&reader->era) + words_bytes(jvms) > ERA_BYTES) {
		reader->last_era = take_leaving(reader->era, (struct era){ 0 });
		jvms->era_drains = 0;
		forget_words(jvms);
		processes_reseed(&reader->processes);
	}
}

static bool claim(void *state, pid_t pid)
{
	struct jvms *jvms = state;
	struct processes *processes = &jvms->reader->processes;

	if (!jvms->is_stalled && processes_is_due(processes, pid)) {
		jvms->reader->asked.pid = pid;
		if (call_reader(jvms, jvm_reader_examine_process))
			processes_publish(processes, jvms->tables);
	}
	return !jvms->is_stalled && processes_has_jvm(processes, pid);
}

static void learn(void *state, const struct record *record)
{
	struct jvm_batch *next = &((struct jvms *)state)->next;

	vector_resize(&next->records, next->records.size + record->size);
	memcpy(next->records.items + next->records.size - record->size, record, record->size);
}

static void preview(void *state, uint64_t word)
{
	struct jvms *jvms = state;
	uint32_t id;

	if (!intern_find(&jvms->words, &word, sizeof(word), &id))
		intern_add(&jvms->next.words, &word, sizeof(word));
}

static void end_preview(void *state)
{
	struct jvms *jvms = state;
	struct jvm_reader *reader = jvms->reader;
	struct java_line lines[MAX_SCOPES];

	if (jvms->is_stalled) {
		jvm_batch_deinit(&jvms->next);
		return;
	}
	jvm_batch_deinit(&reader->batch);
	reader->batch = take_leaving(jvms->next, empty_batch());
	/* On a busy machine, another thread must first wait for a CPU. */
	if (!jvm_reader_will_read(reader))
		jvm_reader_read_batch(reader);
	else if (!call_reader(jvms, jvm_reader_read_batch))
		return;
	processes_publish(&reader->processes, jvms->tables);
	jvms->reader_bytes = era_bytes(&reader->era) + era_bytes(&reader->last_era);
	for (uint32_t id = 0; id < reader->batch.words.count; id++) {
		/* Another CPU may have sent its code to the next buffer. */
		if (reader->word_frames.items[id] == NO_JAVA_FRAME)
			continue;

		size_t count =
			java_frames_get(&reader->found, reader->word_frames.items[id], lines);

		intern_add(&jvms->words, intern_key(&reader->batch.words, id, NULL),
			   sizeof(uint64_t));
		vector_push(&jvms->frames, java_frames_add(&jvms->open.named, lines, count));
	}
}

static uint32_t add(void *state, const struct sampled_code *code)
{
	struct jvms *jvms = state;
	uint32_t id;

	if (intern_find(&jvms->words, &code->place, sizeof(code->place), &id))
		return jvms->frames.items[id];
	return java_frames_add(&jvms->open.named, &(struct java_line){ .name = UNKNOWN_NAME }, 1);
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
	struct jvm_reader *reader = jvms->reader;
	const struct thread_key key = { label->number, draft->pid };
	uint32_t id;

	if (jvms->is_stalled || !processes_find(&reader->processes, draft->pid))
		return;
	/* Those of this drain are likely those of the next. */
	intern_add(&jvms->next.threads, &key, sizeof(key));
	if (!intern_find(&reader->batch.threads, &key, sizeof(key), &id)) {
		intern_add(&reader->batch.threads, &key, sizeof(key));
		reader->asked = key;
		if (!call_reader(jvms, jvm_reader_read_thread))
			return;
	}

	const char *name = jvm_reader_thread_name(reader, &key);

	if (name && name_fits(name, draft->comm, processes_find(&reader->processes, draft->pid)))
		draft_text(draft, LABEL_COMM, name);
}

static size_t segment_bytes(const void *state)
{
	const struct jvms *jvms = state;

	return intern_memory(&jvms->open.named.texts) + intern_memory(&jvms->open.named.frames) +
	       jvms->reader_bytes + words_bytes(jvms);
}

static void *end_segment(void *state)
{
	struct jvms *jvms = state;
	struct processes *processes = &jvms->reader->processes;
	struct java_segment *closed = xmalloc(sizeof(*closed));

	*closed = take_leaving(jvms->open, (struct java_segment){ 0 });
	forget_words(jvms);
	while (!jvms->is_stalled && processes->notes_given < processes->notes.count)
		vector_push(&closed->notes,
			    xstrdup(intern_string(&processes->notes, processes->notes_given++)));
	return closed;
}

static void resolve(void *closed)
{
	struct java_segment *segment = closed;
	struct java_line lines[MAX_SCOPES];

	vector_for_each(text, &segment->notes)
		note("%s", *text);
	for (uint32_t id = 0; id < segment->named.frames.count; id++) {
		size_t count = java_frames_get(&segment->named, id, lines);

		for (size_t i = 0; i < count; i++)
			vector_push(&segment->lines,
				    (struct runtime_line){ lines[i].name, lines[i].file,
							   lines[i].line });
	}
}

static struct runtime_code get(const void *closed, uint32_t index)
{
	const struct java_segment *segment = closed;
	size_t size;
	const struct line_key *first = intern_key(&segment->named.frames, 0, NULL);
	const struct line_key *keys = intern_key(&segment->named.frames, index, &size);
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
	.preview = preview,
	.end_preview = end_preview,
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
