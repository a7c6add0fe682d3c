#include "collect/files.h"

#include <sys/param.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "collect/mapped_file.h"
#include "collect/rules.h"
#include "loader/memory_plan.h"

/* After this many failures a file stays nameless, and no more stacks are copied for its sake. */
#define MAX_OPEN_ATTEMPTS 32
#define MAX_SNAPSHOTS_WITHOUT_FILE 256

/* Times are in ticks, so that they fit in 32 bits for eight years. */
#define TICK_NS (64 * NS_PER_MS)
#define IDLE_TICKS (NS_PER_SECOND / TICK_NS)
#define COMFORTABLE_FILES 512
/* The file, its debug file, the one which that shares with others, and its root directory. */
#define DESCRIPTORS_PER_FILE 4
#define EVICTED_SLOTS 8192

struct file {
	struct code_file *code;
	struct file_identity identity;
	uint32_t open_attempts, snapshots;
	bool is_stale;	 /* it has changed since it was read */
	bool is_evicted; /* BPF has forgotten it */
};

struct files {
	struct files_options options;
	struct rules rules;
	struct intern numbers;
	VECTOR(struct file) open; /* of `numbers` */
	size_t comfortable_count, most_count, bytes;
	size_t descriptors, most_descriptors; /* that the files in `open` hold */
	uint32_t now, last_review;
	bool any_stale, any_evicted, is_renumbering;
	uint32_t last_use[FILE_USE_SLOTS];
	uint32_t evicted[EVICTED_SLOTS]; /* by file_check(), to know those that come back */
};

static struct file *find(const struct files *files, uint32_t number)
{
	uint32_t id;

	return intern_find(&files->numbers, &number, sizeof(number), &id) ? &files->open.items[id]
									  : NULL;
}

static uint32_t *evicted_slot(struct files *files, const struct file_identity *identity)
{
	return &files->evicted[(file_check(identity) >> 32) % EVICTED_SLOTS];
}

static struct file *find_or_add(struct files *files, uint32_t number,
				const struct file_identity *identity)
{
	uint32_t id = intern_add(&files->numbers, &number, sizeof(number));

	files->last_use[number % FILE_USE_SLOTS] = files->now;
	if (id < files->open.size)
		return &files->open.items[id];
	/* More files are in use than we keep, as opposed to many that run once. */
	if (*evicted_slot(files, identity) == file_check(identity) >> 32 && number != FILE_VDSO)
		files->comfortable_count = MIN(files->comfortable_count + 4, files->most_count);
	vector_push(&files->open, (struct file){ .identity = *identity });
	return &files->open.items[id];
}

static void hand_over(const struct files *files, struct closed_files *closed)
{
	code_files_sort(&closed->files);
	files->options.listener.closed(files->options.listener.context, closed);
}

/* Without an object or a shelved file, a later call may bring one. */
static void set_code(struct files *files, struct file *file, uint32_t number, const char *path,
		     struct object_file *object, struct shelved_file *shelved)
{
	if (file->code) {
		struct closed_files replaced = { 0 };

		vector_push(&replaced.files, file->code);
		hand_over(files, &replaced);
	}
	file->code = xmalloc(sizeof(*file->code));
	*file->code = (struct code_file){
		.number = number,
		.path = xstrdup(path),
		.object = object,
		.cfi = object && files->options.use_unwind_data ? cfi_new(object) : NULL,
		.shelved = shelved,
	};
	files->descriptors += object ? object_file_descriptors(object) : 0;
	if (object)
		files->options.listener.opened(files->options.listener.context, file->code);
}

struct files *files_new(const struct files_options *options)
{
	struct files *files = xcalloc(1, sizeof(*files));
	struct rlimit descriptors;

	getrlimit(RLIMIT_NOFILE, &descriptors);
	files->options = *options;
	files->numbers = INTERN_FIXED(uint32_t);
	files->most_count = FILE_TABLE_ENTRIES / 2;
	files->most_descriptors = descriptors.rlim_cur / 2;
	files->comfortable_count = MIN(MIN(COMFORTABLE_FILES, files->most_count / 2),
				       files->most_descriptors / DESCRIPTORS_PER_FILE / 2);
	rules_init(&files->rules, options->sampler);
	set_code(files, find_or_add(files, FILE_VDSO, &(struct file_identity){ 0 }), FILE_VDSO,
		 "[vdso]", object_file_open_vdso(), NULL);
	return files;
}

void files_free(struct files *files)
{
	if (!files)
		return;
	hand_over(files, &(struct closed_files){ .files = files_list(files) });
	vector_deinit(&files->open);
	intern_deinit(&files->numbers);
	rules_deinit(&files->rules);
	free(files);
}

/* Files wait to be closed while the symbolizer is busy, and must not take every descriptor. */
static bool may_hold_more(const struct files *files)
{
	const struct file_listener *listener = &files->options.listener;

	return files->descriptors +
		       (1 + listener->backlog(listener->context)) * DESCRIPTORS_PER_FILE <=
	       files->most_descriptors;
}

static void open_file(struct files *files, const struct file_record *record)
{
	struct sampler *sampler = files->options.sampler;
	struct file *file = find_or_add(files, record->number, &record->identity);
	struct runtime_binding runtime = { 0 };
	struct object_file *object = NULL;
	struct mapped_file found;

	if (file->code && (file->code->object || file->code->shelved))
		return;
	mapped_file_open(&found, sampler, record);
	if (found.fd >= 0)
		object = object_file_open_mapped(
			take_fd(found.fd), &(struct binary_origin){ found.path, found.root_fd },
			record->offset);
	if (object && !mapped_file_matches(sampler, object_file_fd(object), &file->identity))
		object_file_free(take(object));
	if (object && runtimes_detect(files->options.runtimes, object_file_fd(object), found.path,
				      record->number, &runtime))
		sampler_want_runtimes(sampler, 1U << runtime.kind);
	if (object || ++file->open_attempts == MAX_OPEN_ATTEMPTS)
		sampler_acknowledge_file(sampler, &file->identity, record->number, runtime,
					 object && object->elf && object->elf->start);

	if (object && !may_hold_more(files))
		set_code(files, file, record->number, found.path, NULL,
			 shelved_file_new(object, (pid_t)record->tid));
	else if (object || !file->code)
		set_code(files, file, record->number, found.path, object, NULL);
	mapped_file_deinit(&found);
}

static const struct unwind_rule *find_rule(void *context, uint64_t frame)
{
	struct files *files = context;
	const struct unwind_rule *rule = table_writer_find(&files->rules.writer, frame);
	struct file *file = rule || files->rules.is_full ? NULL : find(files, frame_file(frame));

	if (!file)
		return rule;
	/*
	 * The file could not be opened, but may be through another process. Do not store empty
	 * rules yet: stored rules are never replaced.
	 */
	struct code_file unshelved =
		file->code->shelved ? code_file_unshelve(file->code) : (struct code_file){ 0 };
	struct cfi *cfi = file->code->cfi ?: unshelved.cfi;

	if (!cfi && ++file->snapshots < MAX_SNAPSHOTS_WITHOUT_FILE)
		return NULL;
	if (!rules_load(&files->rules, cfi, frame))
		file->is_stale = files->any_stale = true;
	code_file_close(&unshelved);
	return table_writer_find(&files->rules.writer, frame);
}

void files_begin_drain(struct files *files, const struct buffer *buffer, struct decoder *decoder)
{
	uint64_t now_ns = monotonic_ns();

	decoder->now = files->now = now_ns / TICK_NS;
	decoder->last_use = files->last_use;
	decoder->find_rule = find_rule;
	decoder->rule_context = files;
	rules_begin_drain(&files->rules, now_ns);
	if (!buffer->has_files)
		return;
	buffer_for_each(record, buffer) {
		if (record->type == RECORD_FILE)
			open_file(files, (const struct file_record *)record);
	}
}

static void close_evicted(struct files *files, struct aggregate *aggregate, bool has_room_for_names)
{
	struct closed_files closed = { 0 };
	size_t kept = 0;

	vector_for_each(word, &aggregate->frames) {
		const struct file *file =
			frame_is_in_file(*word) ? find(files, frame_file(*word)) : NULL;

		if (file && file->is_evicted && has_room_for_names) {
			vector_push(&closed.frames, *word);
			*word = frame_word(FRAME_OF_CLOSED_FILE, aggregate->closed_frames++);
		} else if (file && file->is_evicted) {
			*word = FRAME_FOLDED;
		}
	}
	aggregate_reindex_frames(aggregate);

	intern_deinit(&files->numbers);
	vector_for_each(file, &files->open) {
		if (file->is_evicted) {
			if (file->code->object)
				files->descriptors -= object_file_descriptors(file->code->object);
			vector_push(&closed.files, file->code);
		} else {
			intern_add(&files->numbers, &file->code->number, sizeof(uint32_t));
			files->open.items[kept++] = *file;
		}
	}
	files->open.size = kept;
	files->any_evicted = false;
	hand_over(files, &closed);
}

static void evict(struct files *files, struct file *file)
{
	if (file->code->number == FILE_VDSO || file->is_evicted)
		return;
	sampler_evict_file(files->options.sampler, &file->identity);
	file->is_evicted = files->any_evicted = true;
}

static size_t file_bytes(const struct code_file *code)
{
	return code->binary_bytes + (code->object ? object_file_bytes(code->object) : 0) +
	       (code->cfi ? cfi_bytes(code->cfi) : 0);
}

struct idle_file {
	uint32_t ticks, id;
};

static int longest_idle_first(const void *left, const void *right)
{
	const struct idle_file *a = left, *b = right;

	return compare_numbers(b->ticks, a->ticks) ?: compare_numbers(a->id, b->id);
}

/* Down to three quarters, so that this is seldom done. */
static void evict_least_used(struct files *files)
{
	auto_vector VECTOR(struct idle_file) order = { 0 };
	size_t count = files->open.size, bytes = files->bytes;
	bool is_crowded = count > files->most_count;

	for (uint32_t id = 0; id < count; id++) {
		uint32_t number = files->open.items[id].code->number;

		vector_push(&order,
			    (struct idle_file){
				    files->now - files->last_use[number % FILE_USE_SLOTS], id });
	}
	vector_sort(&order, longest_idle_first);
	vector_for_each(idle, &order) {
		struct file *file = &files->open.items[idle->id];

		if (idle->ticks >= IDLE_TICKS ? count <= files->comfortable_count / 4 * 3 &&
							bytes <= files->options.budget / 4 * 3
					      : !is_crowded || count <= files->most_count / 4 * 3)
			break;
		evict(files, file);
		*evicted_slot(files, &file->identity) = file_check(&file->identity) >> 32;
		bytes -= MIN(bytes, file_bytes(file->code));
		count--;
	}
}

static void review(struct files *files)
{
	files->last_review = files->now;
	files->any_stale = false;
	files->bytes = 0;
	vector_for_each(file, &files->open) {
		files->bytes += file_bytes(file->code);
		/* If it was only renamed, it comes back under a new number and is read again. */
		if (file->is_stale)
			evict(files, file);
	}
	if (files->open.size > files->comfortable_count || files->bytes > files->options.budget)
		evict_least_used(files);
}

static bool is_open(void *files, uint32_t number)
{
	return find(files, number);
}

/* Takes two drains: one to evict the files that have the numbers, and one to close them. */
static void free_next_numbers(struct files *files)
{
	struct sampler *sampler = files->options.sampler;
	struct number_range next = sampler_file_numbers_to_free(sampler);

	if (!next.count)
		return;
	if (take_leaving(files->is_renumbering, !files->is_renumbering)) {
		table_writer_empty(&files->rules.writer);
		sampler_reuse_file_numbers(sampler);
		return;
	}
	vector_for_each(file, &files->open) {
		if (file->code->number - next.first < next.count)
			evict(files, file);
	}
	sampler_evict_unknown_files(sampler, is_open, files);
}

void files_end_drain(struct files *files, struct aggregate *aggregate, bool has_room_for_names)
{
	if (files->any_evicted)
		close_evicted(files, aggregate, has_room_for_names);
	free_next_numbers(files);
	if (sampler_file_table_is_full(files->options.sampler))
		sampler_evict_unknown_files(files->options.sampler, is_open, files);
	if (files->any_stale || files->open.size > files->most_count ||
	    files->now - files->last_review >= IDLE_TICKS / 4)
		review(files);
}

size_t files_bytes(const struct files *files)
{
	return files->bytes;
}

code_file_list files_list(const struct files *files)
{
	code_file_list list = { 0 };

	vector_for_each(file, &files->open)
		vector_push(&list, file->code);
	code_files_sort(&list);
	return list;
}
