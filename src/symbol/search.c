#include "symbol/search.h"

#include <fcntl.h>
#include <fts.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "symbol/debuginfod.h"

#define MAX_SCANNED_ENTRIES 1000000
/* perf keeps 20 bytes of an id, and once padded shorter ones with zeros. */
#define PERF_ID_DIGITS 40

enum detail {
	HAS_NOTHING,
	HAS_EXPORTS,
	HAS_SYMBOLS,
	HAS_DWARF,
};

struct scanned_file {
	char *path;
	char *build_id;
};

struct symbol_search {
	struct search_options options;
	int symfs_fd;
	bool is_scanned;
	VECTOR(struct scanned_file) scanned;
	struct debuginfod debuginfod;
};

struct file_choice {
	const struct profile_mapping *mapping;
	bool needs_code;
	struct object_file *best;
	enum detail detail;
};

static int open_directory(const char *option, const char *path, struct error *err)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? error_from_errno(err, "%s takes a directory, and cannot open %.500s",
					 option, path)
		      : fd;
}

int symbol_search_new(const struct search_options *options, struct symbol_search **ret,
		      struct error *err)
{
	auto_free(symbol_search) struct symbol_search *search = xmalloc(sizeof(*search));

	*search = (struct symbol_search){ .options = *options, .symfs_fd = -1 };
	if (options->symfs &&
	    (search->symfs_fd = open_directory("--symfs", options->symfs, err)) < 0)
		return -1;
	vector_for_each(path, &options->debug_dirs) {
		auto_close int fd = open_directory("--debug-dir", *path, err);

		if (fd < 0)
			return -1;
	}
	*ret = take(search);
	return 0;
}

void symbol_search_free(struct symbol_search *search)
{
	if (!search)
		return;
	vector_for_each(file, &search->scanned) {
		free(file->path);
		free(file->build_id);
	}
	vector_deinit(&search->scanned);
	cleanup_fd(&search->symfs_fd);
	free(search);
}

bool symbol_search_has_places(const struct symbol_search *search)
{
	return search->options.symfs || search->options.debug_dirs.size;
}

bool symbol_search_has_symfs(const struct symbol_search *search)
{
	return search->options.symfs;
}

static bool is_same_id(const char *recorded, const char *found)
{
	size_t length = strlen(found);

	if (strlen(recorded) != PERF_ID_DIGITS || !length)
		return !strcmp(recorded, found);
	if (length >= PERF_ID_DIGITS)
		return starts_with(found, recorded);
	return starts_with(recorded, found) && !recorded[length + strspn(recorded + length, "0")];
}

static bool is_file_of(const struct profile_mapping *mapping, const struct object_file *object)
{
	if (*mapping->build_id)
		return is_same_id(mapping->build_id, object->build_id);
	return mapping->mtime_ns && mapping->size == object->size &&
	       mapping->mtime_ns == object->mtime_ns;
}

static enum detail detail_of(const struct object_file *object)
{
	if (elf_file_has_dwarf(object->elf) ||
	    (object->debug_has_dwarf && debug_file_is_verified(&object->debug, true)))
		return HAS_DWARF;
	return elf_file_section_of_type(object->elf, SHT_SYMTAB) ||
			       debug_file_is_verified(&object->debug, true)
		       ? HAS_SYMBOLS
		       : HAS_EXPORTS;
}

/* Takes the object, which may be NULL. Returns whether no better one can come. */
static bool consider(struct file_choice *choice, struct object_file *candidate)
{
	auto_free(object_file) struct object_file *object = candidate;

	if (!object || !object->elf || !is_file_of(choice->mapping, object) ||
	    (choice->needs_code && object->elf->lacks_code))
		return false;

	enum detail detail = choice->needs_code ? HAS_DWARF : detail_of(object);

	if (detail > choice->detail) {
		object = take_leaving(choice->best, object);
		choice->detail = detail;
	}
	return detail == HAS_DWARF;
}

static struct object_file *object_of(int fd, const char *path, int root_fd)
{
	return fd < 0 ? NULL : object_file_open(fd, &(struct binary_origin){ path, root_fd });
}

static struct object_file *open_in(int root_fd, const char *path)
{
	return object_of(open_regular_file(root_fd, path), path, root_fd);
}

struct object_file *symbol_search_path(struct symbol_search *search, const char *path)
{
	if (!strcmp(path, "[vdso]"))
		return object_file_open_vdso();
	if (path[0] != '/')
		return NULL;
	return search->symfs_fd >= 0 ? open_in(search->symfs_fd, path)
				     : object_of(open_recorded_path(path), path, -1);
}

static void scan_file(struct symbol_search *search, const char *path)
{
	auto_close int fd = open_regular_file(-1, path);
	auto_free(elf_file) struct elf_file *elf = fd < 0 ? NULL : elf_file_new(fd);
	char id[BUILD_ID_TEXT_SIZE] = "";

	if (elf)
		elf_file_build_id(elf, id);

	char *absolute = *id ? realpath(path, NULL) : NULL;

	if (absolute)
		vector_push(&search->scanned, (struct scanned_file){ absolute, xstrdup(id) });
}

static void scan_directory(struct symbol_search *search, const char *path)
{
	FTS *tree = must_have(fts_open((char *[]){ (char *)path, NULL },
				       FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL));
	size_t count = 0;

	for (const FTSENT *entry; (entry = fts_read(tree));) {
		if (++count > MAX_SCANNED_ENTRIES) {
			note("only the first %d files of %s were searched: give --debug-dir a smaller directory",
			     MAX_SCANNED_ENTRIES, path);
			break;
		}
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			scan_file(search, entry->fts_path);
	}
	fts_close(tree);
}

static bool consider_filed(struct file_choice *choice, int root_fd, const char *directory)
{
	const char *id = choice->mapping->build_id;
	auto_mem char *path = xasprintf("%s/.build-id/%.2s/%s.debug", directory, id, id + 2);

	return consider(choice, open_in(root_fd, path));
}

static bool has_build_id(const struct profile_mapping *mapping)
{
	const char *id = mapping->build_id;

	return strlen(id) > 2 && strlen(id) < BUILD_ID_TEXT_SIZE &&
	       !id[strspn(id, "0123456789abcdef")];
}

static bool look_by_build_id(struct symbol_search *search, struct file_choice *choice)
{
	vector_for_each(directory, &search->options.debug_dirs) {
		if (consider_filed(choice, -1, *directory))
			return true;
	}
	if ((search->symfs_fd >= 0 && consider_filed(choice, search->symfs_fd, DEBUG_DIRECTORY)) ||
	    consider_filed(choice, -1, DEBUG_DIRECTORY))
		return true;
	if (!take_leaving(search->is_scanned, true)) {
		vector_for_each(directory, &search->options.debug_dirs)
			scan_directory(search, *directory);
	}
	vector_for_each(file, &search->scanned) {
		if (is_same_id(choice->mapping->build_id, file->build_id) &&
		    consider(choice, open_in(-1, file->path)))
			return true;
	}
	return false;
}

static bool look_locally(struct symbol_search *search, struct file_choice *choice)
{
	const char *path = choice->mapping->path;

	if (consider(choice, symbol_search_path(search, path)))
		return true;
	if (search->symfs_fd >= 0 && path[0] == '/' &&
	    (consider(choice, open_in(search->symfs_fd, strrchr(path, '/'))) ||
	     consider(choice, object_of(open_recorded_path(path), path, -1))))
		return true;
	return has_build_id(choice->mapping) && look_by_build_id(search, choice);
}

struct object_file *symbol_search_binary(struct symbol_search *search,
					 const struct profile_mapping *mapping)
{
	struct file_choice choice = { .mapping = mapping, .needs_code = true };

	look_locally(search, &choice);

	struct object_file *binary = choice.best;

	if (!binary || !symbol_search_has_places(search) || detail_of(binary) == HAS_DWARF)
		return binary;

	auto_free(object_file) struct object_file *names =
		symbol_search_names(search, mapping, false);

	if (!names || detail_of(names) <= detail_of(binary))
		return binary;
	if (!names->elf->lacks_code)
		return take_leaving(names, binary);
	debug_file_close(&binary->debug);
	binary->debug = debug_file_adopt(binary->elf, fcntl(names->file.fd, F_DUPFD_CLOEXEC, 0));
	binary->debug_has_dwarf = binary->debug.file.fd >= 0 && elf_file_has_dwarf(names->elf);
	binary->shared_dwarf = take_leaving(names->shared_dwarf, binary->shared_dwarf);
	return binary;
}

struct object_file *symbol_search_names(struct symbol_search *search,
					const struct profile_mapping *mapping, bool may_download)
{
	struct file_choice choice = { .mapping = mapping };

	if (!look_locally(search, &choice) && may_download && has_build_id(mapping) &&
	    debuginfod_usable(&search->debuginfod))
		consider(&choice,
			 object_of(debuginfod_fetch(&search->debuginfod, mapping->build_id),
				   mapping->path, -1));
	return choice.best;
}
