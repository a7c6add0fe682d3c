#include "collect/files.h"

#include <sys/param.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "collect/mapped_file.h"
#include "loader/memory_plan.h"
#include "runtime/interpreter.h"
#include "unwind/store.h"

/* After this many failures a file stays nameless, and no more stacks are copied for its sake. */
#define MAX_OPEN_ATTEMPTS 32
#define MAX_MISSES_WITHOUT_FILE 256

/*
 * When the running code has more rules than the store holds, every copied stack would have them
 * computed anew. So loading runs up a debt of twice its duration, which time pays off. Past
 * the limit, a full store stays as it is, and stacks that need more are cut. This goes by the
 * clock, since a loader that waits for a CPU falls behind all the more.
 */
#define DEBT_PER_LOADING_NS 2
#define MAX_DEBT_NS (2 * NS_PER_SECOND)

#define IDLE_NS NS_PER_SECOND
#define COMFORTABLE_FILES 512
/* The file, its debug file, the one which that shares with others, and a decompressed section. */
#define DESCRIPTORS_PER_FILE 4

struct file {
	struct code_file code;
	struct file_identity identity;
	uint32_t number;
	uint32_t open_attempts, misses;
	uint64_t last_use_ns;
	bool stale; /* it has changed since it was read */
};

struct files {
	struct sampler *sampler;
	struct store_writer rules;
	bool use_unwind_data;
	VECTOR(struct file *) by_number, held;
	size_t comfortable_count, most_count;
	uint64_t budget;
	uint64_t now_ns;
	uint64_t debt_paid_at_ns;
	bool store_full, any_retired;
};

static void wait_for_programs(void *sampler)
{
	sampler_wait_for_programs(sampler);
}

static struct file *find(const struct files *files, uint32_t number)
{
	return number < files->by_number.size ? files->by_number.items[number] : NULL;
}

static struct file *find_or_add(struct files *files, uint32_t number)
{
	struct file *file = find(files, number);

	if (!file) {
		file = xcalloc(1, sizeof(*file));
		file->number = number;
		vector_resize(&files->by_number, MAX(files->by_number.size, number + 1));
		files->by_number.items[number] = file;
		vector_push(&files->held, file);
	}
	file->last_use_ns = files->now_ns;
	return file;
}

static void close_binary(struct code_file *code)
{
	cfi_free(take(code->cfi));
	binary_free(take(code->binary));
}

static void set_binary(struct files *files, struct code_file *code, struct binary *binary)
{
	code->binary = binary;
	if (binary && files->use_unwind_data)
		code->cfi = cfi_open(binary);
}

static void file_free(struct file *file)
{
	close_binary(&file->code);
	free(file->code.path);
	free(file);
}

struct files *files_new(struct sampler *sampler, bool use_unwind_data, uint64_t budget)
{
	struct files *files = xcalloc(1, sizeof(*files));
	struct rlimit descriptors;
	uint32_t row_count;
	struct rule_store *store = sampler_rule_store(sampler, &row_count);

	getrlimit(RLIMIT_NOFILE, &descriptors);
	files->sampler = sampler;
	files->use_unwind_data = use_unwind_data;
	files->budget = budget;
	files->most_count =
		MIN(FILE_TABLE_ENTRIES / 2, descriptors.rlim_cur / 2 / DESCRIPTORS_PER_FILE);
	files->comfortable_count = MIN(COMFORTABLE_FILES, files->most_count / 2);
	store_writer_init(&files->rules, store, row_count, wait_for_programs, sampler);

	struct file *vdso = find_or_add(files, FILE_VDSO);

	vdso->code.path = xstrdup("[vdso]");
	set_binary(files, &vdso->code, binary_open_vdso());
	return files;
}

void files_free(struct files *files)
{
	if (!files)
		return;
	vector_for_each(file, &files->held)
		file_free(*file);
	vector_deinit(&files->held);
	vector_deinit(&files->by_number);
	store_writer_deinit(&files->rules);
	free(files);
}

struct opened_file {
	struct file *file;
	struct announced_file found;
};

static void read_file(struct files *files, struct opened_file *opened)
{
	struct file *file = opened->file;

	if (file->code.binary)
		return;
	free(file->code.path);
	file->code.path = xstrdup(opened->found.path);
	if (opened->found.fd >= 0) {
		struct binary_origin origin = { opened->found.path, opened->found.root_fd };

		set_binary(files, &file->code, binary_open(take_fd(opened->found.fd), &origin));
		if (!announced_file_matches(files->sampler, binary_fd(file->code.binary),
					    &file->identity))
			close_binary(&file->code);
	}
	if (file->code.binary)
		sampler_acknowledge_file(
			files->sampler, &file->identity, file->number,
			interpreter_detect(binary_fd(file->code.binary), file->code.path));
	else if (++file->open_attempts == MAX_OPEN_ATTEMPTS)
		sampler_acknowledge_file(files->sampler, &file->identity, file->number,
					 (struct runtime_binding){ 0 });
}

static bool may_flush(const struct files *files, uint64_t now_ns)
{
	return files->debt_paid_at_ns < now_ns + MAX_DEBT_NS;
}

void files_take_announcements(struct files *files, const struct buffer *buffer)
{
	auto_vector VECTOR(struct opened_file) batch = { 0 };
	struct record *record = NULL;

	files->now_ns = monotonic_ns();
	if (may_flush(files, files->now_ns))
		files->store_full = false;
	do {
		/* Reading takes far longer than opening, so open many before their processes go. */
		while (batch.size <= files->comfortable_count / 2 &&
		       (record = buffer_next(buffer, record))) {
			const struct file_record *announcement = (const void *)record;

			if (record->type != RECORD_FILE)
				continue;

			struct opened_file opened = { .file = find_or_add(files,
									  announcement->number) };

			if (opened.file->code.binary)
				continue;
			opened.file->identity = announcement->identity;
			announced_file_open(&opened.found, files->sampler, announcement);
			vector_push(&batch, opened);
		}
		vector_for_each(opened, &batch) {
			read_file(files, opened);
			announced_file_deinit(&opened->found);
		}
		batch.size = 0;
	} while (record);
}

const struct code_file *files_get(const struct files *files, uint32_t number)
{
	const struct file *file = find(files, number);

	return file ? &file->code : NULL;
}

void files_note_use(struct files *files, uint32_t number)
{
	struct file *file = find(files, number);

	if (file)
		file->last_use_ns = files->now_ns;
}

const struct unwind_rule *files_find_rule(void *context, uint64_t frame)
{
	struct files *files = context;
	const struct unwind_rule *rule = store_find(&files->rules, frame);
	struct file *file = find(files, frame_file(frame));

	if (rule || !file || files->store_full)
		return rule;
	/* Another process may yet lead us to the file, and a rule, once given, is never revised. */
	if (!file->code.cfi && ++file->misses < MAX_MISSES_WITHOUT_FILE)
		return NULL;

	uint64_t start_ns = monotonic_ns();
	auto_free(chunk) struct chunk *chunk =
		file->code.cfi ? cfi_chunk(file->code.cfi, frame_offset(frame))
			       : chunk_new(frame_offset(frame));

	if (!chunk) {
		file->stale = true;
		return NULL;
	}
	files->rules.keep_when_full = !may_flush(files, start_ns);
	files->store_full = !store_add_chunk(&files->rules, file->number, chunk);
	files->debt_paid_at_ns = MAX(files->debt_paid_at_ns, start_ns) +
				 DEBT_PER_LOADING_NS * (monotonic_ns() - start_ns);
	return store_find(&files->rules, frame);
}

bool files_any_retired(const struct files *files)
{
	return files->any_retired;
}

static size_t file_bytes(const struct file *file)
{
	return (file->code.binary ? binary_bytes(file->code.binary) : 0) +
	       (file->code.cfi ? cfi_bytes(file->code.cfi) : 0);
}

static void free_retired(struct files *files)
{
	size_t kept = 0;

	vector_for_each(file, &files->held) {
		if ((*file)->code.retired) {
			files->by_number.items[(*file)->number] = NULL;
			file_free(*file);
		} else {
			files->held.items[kept++] = *file;
		}
	}
	files->held.size = kept;
	files->any_retired = false;
}

static void retire(struct files *files, struct file *file)
{
	if (file->number == FILE_VDSO || file->code.retired)
		return;
	sampler_retire_file(files->sampler, &file->identity);
	file->code.retired = files->any_retired = true;
}

static int compare_last_use(const void *left, const void *right)
{
	const struct file *const *a = left, *const *b = right;

	return compare_numbers((*a)->last_use_ns, (*b)->last_use_ns);
}

void files_tidy(struct files *files)
{
	size_t bytes = 0;

	free_retired(files);
	vector_for_each(file, &files->held) {
		bytes += file_bytes(*file);
		/* If it was only renamed, it comes back under a new number and is read again. */
		if ((*file)->stale)
			retire(files, *file);
	}

	size_t count = files->held.size;
	bool crowded = count > files->most_count;

	if (count <= files->comfortable_count && bytes <= files->budget)
		return;
	/* Down to three quarters, so that this is seldom done. */
	vector_sort(&files->held, compare_last_use);
	vector_for_each(file, &files->held) {
		bool idle = files->now_ns - (*file)->last_use_ns >= IDLE_NS;

		if (idle ? count <= files->comfortable_count / 4 * 3 &&
				    bytes <= files->budget / 4 * 3
			 : !crowded || count <= files->most_count / 4 * 3)
			break;
		retire(files, *file);
		bytes -= file_bytes(*file);
		count--;
	}
}
