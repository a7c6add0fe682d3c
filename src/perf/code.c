#include "perf/code.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "perf/kernel.h"
#include "perf/perf_map.h"
#include "symbolize/object_names.h"
#include "unwind/cfi.h"

#define MAX_OPEN_FILES 128
#define FILES_NAMED 3

struct perf_file {
	struct object_file *object;
	struct cfi *cfi;
	bool is_missing;
	VECTOR(uint64_t) offsets; /* to be named */
	VECTOR(uint32_t) frames;
};

static const struct perf_code_key *key_of(const struct perf_code *code, uint32_t index)
{
	return intern_key(&code->keys, index, NULL);
}

static void close_file(struct perf_file *file)
{
	cfi_free(take(file->cfi));
	object_file_free(take(file->object));
}

static void close_files(struct perf_code *code)
{
	vector_for_each(file, &code->files)
		close_file(file);
	code->open_count = 0;
}

void perf_code_deinit(struct perf_code *code)
{
	close_files(code);
	vector_for_each(file, &code->files) {
		vector_deinit(&file->offsets);
		vector_deinit(&file->frames);
	}
	vector_deinit(&code->files);
	intern_deinit(&code->texts);
	intern_deinit(&code->keys);
	table_writer_deinit(&code->rules);
	free(code->rules.table);
}

uint32_t perf_code_add(struct perf_code *code, struct perf_code_key key, const char *path,
		       const char *build_id)
{
	key.path = intern_add_string(&code->texts, path);
	key.build_id = intern_add_string(&code->texts, build_id);

	uint32_t number = FILE_FIRST + intern_add(&code->keys, &key, sizeof(key));

	vector_resize(&code->files, code->keys.count);
	return number < FILE_LIMIT ? number : 0;
}

static struct profile_mapping mapping_of(const struct perf_code *code, uint32_t index)
{
	const struct perf_code_key *key = key_of(code, index);
	const char *path = intern_string(&code->texts, key->path);
	const char *build_id = intern_string(&code->texts, key->build_id);

	return (struct profile_mapping){
		.path = path,
		.build_id = *build_id ? build_id : perf_header_build_id(code->header, path)
	};
}

/* Without a build id. A copy under --symfs has another inode, and there the user vouches for it. */
static bool is_what_ran(const struct perf_code *code, const struct perf_code_key *key,
			const struct object_file *object)
{
	int fd = object_file_fd(object);
	long generation = 0;
	struct stat status;

	if (!object->size)
		return perf_kernel_is_our_release(code->header);
	if (symbol_search_has_symfs(code->search))
		return true;
	if (fstat(fd, &status) < 0 || (key->inode && status.st_ino != key->inode) ||
	    object->mtime_ns > code->recorded_by_ns)
		return false;
	return !key->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (uint32_t)generation == (uint32_t)key->generation;
}

static struct object_file *find_object(const struct perf_code *code, uint32_t index)
{
	struct profile_mapping mapping = mapping_of(code, index);

	if (*mapping.build_id)
		return symbol_search_binary(code->search, &mapping);

	auto_free(object_file) struct object_file *object =
		symbol_search_path(code->search, mapping.path);

	return object && is_what_ran(code, key_of(code, index), object) ? take(object) : NULL;
}

static struct perf_file *open_file(struct perf_code *code, uint32_t index)
{
	struct perf_file *file = &code->files.items[index];

	if (file->object || file->is_missing || !code->search)
		return file;
	if (++code->open_count > MAX_OPEN_FILES)
		close_files(code);
	file->object = find_object(code, index);
	file->is_missing = !file->object;
	return file;
}

static void wait_for_nobody(void *context __attribute__((unused)))
{
}

const struct unwind_rule *perf_code_rule(void *context, uint64_t frame)
{
	static const struct unwind_rule by_frame_pointer = { .kind = RULE_FRAME_POINTER };
	struct perf_code *code = context;
	uint32_t index = frame_file(frame) - FILE_FIRST;

	if (key_of(code, index)->kind != PERF_CODE_FILE)
		return &by_frame_pointer;
	if (!code->rules.table)
		table_writer_init(&code->rules,
				  xcalloc(1, unwind_table_bytes(UNWIND_TABLE_MAX_ROWS)),
				  UNWIND_TABLE_MAX_ROWS, wait_for_nobody, NULL);

	const struct unwind_rule *rule = table_writer_find(&code->rules, frame);
	struct perf_file *file = rule ? NULL : open_file(code, index);

	if (!file || !file->object)
		return rule;
	file->cfi = file->cfi ?: cfi_new(file->object);

	auto_free(chunk) struct chunk *chunk = cfi_chunk(file->cfi, frame_offset(frame));

	if (chunk)
		table_writer_add_chunk(&code->rules, frame, chunk);
	return table_writer_find(&code->rules, frame);
}

static void name_file(struct perf_code *code, struct profile_builder *builder, bool source_lines,
		      uint32_t index)
{
	struct profile_mapping mapping = mapping_of(code, index);
	struct perf_file *file = open_file(code, index);

	if (file->object)
		object_name_offsets(builder, file->object, mapping.path, source_lines,
				    file->offsets.items, file->offsets.size, file->frames.items);
	for (size_t i = 0; !file->object && i < file->offsets.size; i++)
		file->frames.items[i] = profile_builder_plain_frame(builder, &mapping,
								    file->offsets.items[i], NULL);
	close_file(file);
}

static void name_code(struct perf_code *code, struct profile_builder *builder,
		      struct perf_kernel *kernel, uint32_t index)
{
	const struct perf_code_key *key = key_of(code, index);
	struct profile_mapping mapping = mapping_of(code, index);
	struct perf_file *file = &code->files.items[index];

	vector_for_each(offset, &file->offsets)
		*offset += key->base;
	if (key->kind == PERF_CODE_ANONYMOUS) {
		perf_map_name(builder, key->pid, kernel->is_same_boot, file->offsets.items,
			      file->offsets.size, file->frames.items);
		return;
	}
	for (size_t i = 0; i < file->offsets.size; i++)
		file->frames.items[i] = perf_kernel_frame(kernel, builder, key->kind, mapping.path,
							  file->offsets.items[i]);
}

static void note_missing(const struct perf_code *code)
{
	auto_mem char *paths = xstrdup("");
	size_t count = 0;

	for (uint32_t i = 0; i < code->files.size; i++) {
		const struct perf_file *file = &code->files.items[i];

		if (!file->is_missing || !file->offsets.size || count++ >= FILES_NAMED)
			continue;

		auto_mem char *before = paths;

		paths = xasprintf("%s%s%.200s", before, *before ? ", " : "",
				  mapping_of(code, i).path);
	}
	if (count && !symbol_search_has_places(code->search))
		note("no names or unwind rules for binaries that have gone or changed since perf ran "
		     "(%s%s): give --debug-dir a directory that has them, such as ~/.debug",
		     paths, count > FILES_NAMED ? " and more" : "");
}

static struct perf_kernel find_kernel(const struct perf_code *code)
{
	for (uint32_t i = 0; code->search && i < code->files.size; i++) {
		const struct perf_code_key *key = key_of(code, i);
		struct profile_mapping mapping = mapping_of(code, i);

		if (key->kind == PERF_CODE_KERNEL)
			return perf_kernel_match(code->header, &mapping, key->anchor);
	}
	return (struct perf_kernel){ .is_same_boot = code->search &&
						     perf_kernel_is_our_release(code->header) };
}

void perf_code_name(struct perf_code *code, struct profile_builder *builder, bool source_lines,
		    const uint64_t *words, size_t count, uint32_t *frames)
{
	struct perf_kernel kernel = find_kernel(code);

	for (size_t i = 0; i < count; i++) {
		if (!frame_is_in_file(words[i]))
			continue;

		struct perf_file *file = &code->files.items[frame_file(words[i]) - FILE_FIRST];

		frames[i] = file->offsets.size;
		vector_push(&file->offsets, frame_offset(words[i]));
	}
	for (uint32_t i = 0; i < code->files.size; i++) {
		struct perf_file *file = &code->files.items[i];

		if (!file->offsets.size)
			continue;
		vector_resize(&file->frames, file->offsets.size);
		if (key_of(code, i)->kind == PERF_CODE_FILE)
			name_file(code, builder, source_lines, i);
		else
			name_code(code, builder, &kernel, i);
	}
	for (size_t i = 0; i < count; i++) {
		if (frame_is_in_file(words[i]))
			frames[i] = code->files.items[frame_file(words[i]) - FILE_FIRST]
					    .frames.items[frames[i]];
		else if (words[i] == FRAME_TRUNCATED)
			frames[i] = profile_builder_marker(builder, TRUNCATED_NAME);
		else
			frames[i] = profile_builder_plain_frame(
				builder, &(struct profile_mapping){ .path = "[unknown]" }, 0,
				"[unknown]");
	}
	note_missing(code);
	perf_kernel_deinit(&kernel);
}
