#include "elf/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cursor.h"

#define CHUNK_BYTES (128u << 10)
#define MAX_UNPACKED_BYTES (128u << 20)
/* Symbol tables shrink about sixfold, but a small one may be mostly padding. */
#define MAX_PACKING_RATIO 64
#define ALWAYS_UNPACKED_BYTES (4u << 20)
/* Enough for the dictionary of `xz -9`. */
#define MAX_XZ_MEMORY (80u << 20)

struct debug_search {
	const struct elf_file *binary;
	char build_id[BUILD_ID_TEXT_SIZE];
	char link[NAME_MAX + 1]; /* "" if the binary has no debuglink */
	uint32_t checksum;
	struct debug_file found;
};

static void read_debuglink(struct debug_search *search)
{
	const Elf64_Shdr *section = elf_file_section_named(search->binary, ".gnu_debuglink");
	auto_mem char *link = elf_file_load_section(search->binary, section, PATH_MAX);

	if (!link)
		return;
	size_t length = strlen(link), checksum_at = roundup(length + 1, 4);

	if (length > NAME_MAX || checksum_at + sizeof(search->checksum) > section->sh_size ||
	    strchr(link, '/'))
		return;
	memcpy(search->link, link, length + 1);
	memcpy(&search->checksum, link + checksum_at, sizeof(search->checksum));
}

static bool has_same_code_layout(const struct elf_file *binary, const struct elf_file *debug)
{
	const Elf64_Shdr *ours = elf_file_section_named(binary, ".text");
	const Elf64_Shdr *theirs = elf_file_section_named(debug, ".text");

	return binary->machine == debug->machine &&
	       (!ours ||
		(theirs && ours->sh_addr == theirs->sh_addr && ours->sh_size == theirs->sh_size));
}

static bool matches(const struct debug_search *search, struct debug_file *candidate)
{
	auto_free(elf_file) struct elf_file *debug = elf_file_new(candidate->file.fd);
	char build_id[BUILD_ID_TEXT_SIZE];

	if (!debug || !has_same_code_layout(search->binary, debug))
		return false;
	elf_file_build_id(debug, build_id);
	if (strcmp(build_id, search->build_id) != 0 && (build_id[0] || !search->link[0]))
		return false;
	candidate->has_build_id = build_id[0];
	/* Builds that differ only in their functions' names can share an id, but not a checksum. */
	if (!search->link[0])
		return true;
	candidate->checksum = checksum_new(candidate->file.fd, debug->size, search->checksum);
	return checksum_state(candidate->checksum) != CHECKSUM_WRONG;
}

static bool is_same_file(int a, int b)
{
	struct stat first, second;

	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/*
 * Returns true to end the search. A checksum takes milliseconds, so it is left for later unless it
 * has to decide between two files.
 */
static bool try_file(struct debug_search *search, int fd)
{
	if (fd < 0)
		return false;

	struct debug_file candidate = { .file = held_file_from(fd) }, *found = &search->found;
	bool is_match = !is_same_file(found->file.fd, fd) && matches(search, &candidate);

	if (is_match && found->checksum &&
	    checksum_verify(found->checksum, false) == CHECKSUM_WRONG)
		debug_file_close(found);
	if (is_match && found->file.fd < 0) {
		*found = candidate;
		return !found->checksum;
	}
	debug_file_close(&candidate);
	return is_match;
}

/* The binary's owner chose the path, and may have left a link there. */
static int open_for_owner(const struct elf_file *binary, int root_fd, const char *path)
{
	auto_close int fd = open_regular_file(root_fd, path);

	/* The owner's own file may be in a directory that only one of their groups can enter. */
	if (fd < 0 || held_file_from(fd).owner == binary->owner)
		return take_fd(fd);
	return open_regular_file_for(binary->owner, root_fd, path);
}

/* Takes over `path`. */
static bool try_path(struct debug_search *search, int root_fd, char *path)
{
	int fd = open_for_owner(search->binary, root_fd, path);

	free(path);
	return try_file(search, fd);
}

static char *path_by_build_id(const char *id)
{
	return xasprintf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
}

static bool search_root(struct debug_search *search, int root_fd, const char *path)
{
	const char *id = search->build_id, *link = search->link;
	const char *last_slash = path && path[0] == '/' ? strrchr(path, '/') : NULL;

	if (strlen(id) > 2 && try_path(search, root_fd, path_by_build_id(id)))
		return true;
	if (!link[0] || !last_slash)
		return false;

	auto_mem char *directory = xstrndup(path, last_slash - path);
	/* With /usr merged, packages still file /usr/lib's debug files under /lib. */
	bool in_usr = strncmp(directory, "/usr/", 5) == 0;

	return try_path(search, root_fd, xasprintf("%s/%s", directory, link)) ||
	       try_path(search, root_fd, xasprintf("%s/.debug/%s", directory, link)) ||
	       try_path(search, root_fd, xasprintf(DEBUG_DIRECTORY "%s/%s", directory, link)) ||
	       (in_usr &&
		try_path(search, root_fd, xasprintf(DEBUG_DIRECTORY "%s/%s", directory + 4, link)));
}

static struct debug_search search_for(const struct elf_file *binary)
{
	struct debug_search search = { .binary = binary, .found = NO_DEBUG_FILE };

	elf_file_build_id(binary, search.build_id);
	read_debuglink(&search);
	return search;
}

struct debug_file debug_file_find(const struct elf_file *binary, const struct binary_origin *origin)
{
	struct debug_search search = search_for(binary);

	if (origin->root_fd < 0 || !search_root(&search, origin->root_fd, origin->path))
		search_root(&search, -1, origin->path);
	return search.found;
}

struct debug_file debug_file_adopt(const struct elf_file *binary, int fd)
{
	struct debug_search search = search_for(binary);

	try_file(&search, fd);
	return search.found;
}

void debug_file_close(struct debug_file *debug)
{
	free(take(debug->checksum));
	debug->has_build_id = false;
	held_file_close(&debug->file);
}

bool debug_file_is_verified(const struct debug_file *debug, bool any_size)
{
	return debug->file.fd >= 0 &&
	       (!debug->checksum || checksum_verify(debug->checksum, any_size) == CHECKSUM_RIGHT);
}

static bool write_id(const uint8_t *bytes, size_t size, char id[BUILD_ID_TEXT_SIZE])
{
	if (size < 2 || size > MAX_BUILD_ID_BYTES)
		return false;
	for (size_t i = 0; i < size; i++)
		snprintf(id + 2 * i, 3, "%02x", bytes[i]);
	return true;
}

/* DWARF 5's link, of which both ends have a copy. Returns the path, to be freed, or NULL. */
static char *read_supplement_link(const struct elf_file *dwarf, char id[BUILD_ID_TEXT_SIZE])
{
	const Elf64_Shdr *section = elf_file_section_named(dwarf, ".debug_sup");
	auto_mem uint8_t *bytes = elf_file_load_section(dwarf, section, PATH_MAX);

	if (!bytes)
		return NULL;

	struct cursor rest = { bytes, bytes + section->sh_size, false };

	cursor_skip(&rest, 3); /* its version, and which end this is */

	const char *path = (const char *)rest.next;

	cursor_skip(&rest, strlen(path) + 1);

	uint64_t size = cursor_leb128(&rest);
	const uint8_t *checksum = rest.next;

	return cursor_skip(&rest, size) && write_id(checksum, size, id) ? xstrdup(path) : NULL;
}

struct held_file debug_file_adopt_shared(int fd, const char *id)
{
	if (fd < 0)
		return NO_HELD_FILE;

	struct held_file file = held_file_from(fd);
	auto_free(elf_file) struct elf_file *elf = elf_file_new_of_any_type(fd);
	char its_id[BUILD_ID_TEXT_SIZE] = "";

	if (elf)
		elf_file_build_id(elf, its_id);
	if (elf && strcmp(its_id, id) != 0)
		free(read_supplement_link(elf, its_id));
	if (strcmp(its_id, id) != 0)
		held_file_close(&file);
	return file;
}

/* A relative link starts at the file that holds it. */
static char *resolve_link(int fd, const char *link)
{
	auto_mem char *self = xasprintf("/proc/self/fd/%d", fd);
	char path[PATH_MAX] = "";

	if (link[0] == '/' || readlink(self, path, sizeof(path) - 1) < 0)
		return xstrdup(link);
	return xasprintf("%.*s%s", (int)(basename(path) - path), path, link);
}

/* Returns the path, for the caller to free, or NULL. */
static char *read_shared_link(const struct elf_file *dwarf, char id[BUILD_ID_TEXT_SIZE])
{
	const Elf64_Shdr *section = elf_file_section_named(dwarf, ".gnu_debugaltlink");
	auto_mem char *link = elf_file_load_section(dwarf, section, PATH_MAX);

	if (!link)
		return read_supplement_link(dwarf, id);

	size_t id_at = strlen(link) + 1;

	return write_id((uint8_t *)link + id_at, section->sh_size - id_at, id) ? take(link) : NULL;
}

bool debug_file_shared_id(const struct elf_file *dwarf, char id[BUILD_ID_TEXT_SIZE])
{
	auto_mem char *link = read_shared_link(dwarf, id);

	return link != NULL;
}

struct held_file debug_file_find_shared(const struct elf_file *dwarf,
					const struct binary_origin *origin)
{
	struct held_file found = NO_HELD_FILE;
	char id[BUILD_ID_TEXT_SIZE];
	auto_mem char *link = read_shared_link(dwarf, id);

	if (!link)
		return found;

	auto_mem char *linked = resolve_link(dwarf->fd, link), *filed = path_by_build_id(id);
	const char *paths[] = { linked, filed };
	const int roots[] = { origin->root_fd, -1 };

	for (size_t root = origin->root_fd < 0; root < ARRAY_SIZE(roots); root++) {
		for (size_t i = 0; i < ARRAY_SIZE(paths) && found.fd < 0; i++)
			found = debug_file_adopt_shared(
				open_regular_file_for(dwarf->owner, roots[root], paths[i]), id);
	}
	return found;
}

/* The first of the paths that is a .dwo file or a package. Its units' ids tell whose it is. */
static struct held_file find_split(const struct elf_file *binary,
				   const struct binary_origin *origin, const char *const *paths,
				   size_t count)
{
	const int roots[] = { origin->root_fd, -1 };

	for (size_t root = origin->root_fd < 0; root < ARRAY_SIZE(roots); root++) {
		for (size_t i = 0; i < count; i++) {
			auto_close int fd = open_for_owner(binary, roots[root], paths[i]);
			struct held_file file = held_file_from(fd);
			auto_free(elf_file) struct elf_file *elf = elf_file_new_of_any_type(fd);

			if (elf && elf_file_section_named(elf, ".debug_info.dwo")) {
				file.fd = take_fd(fd);
				return file;
			}
		}
	}
	return NO_HELD_FILE;
}

struct held_file debug_file_find_package(const struct elf_file *binary,
					 const struct binary_origin *origin)
{
	auto_mem char *path = xasprintf("%s.dwp", origin->path ?: "");

	return find_split(binary, origin, (const char *[]){ path }, 1);
}

struct held_file debug_file_find_split(const struct elf_file *binary,
				       const struct binary_origin *origin, const char *directory,
				       const char *name)
{
	int length = (int)(basename(origin->path) - origin->path);
	auto_mem char *beside = xasprintf("%.*s%s", length, origin->path, basename(name));
	/* Reproducible builds record a relative directory. */
	auto_mem char *built = name[0] == '/'
				       ? xstrdup(name)
				       : xasprintf("%.*s%s/%s", directory[0] == '/' ? 0 : length,
						   origin->path, directory, name);

	return find_split(binary, origin, (const char *[]){ built, beside }, 2);
}

int debug_file_unpack_embedded(const struct elf_file *binary)
{
	const Elf64_Shdr *section = elf_file_section_named(binary, ".gnu_debugdata");
	auto_mem uint8_t *packed = elf_file_load_section(binary, section, MAX_UNPACKED_BYTES / 4);
	__attribute__((cleanup(lzma_end))) lzma_stream stream = LZMA_STREAM_INIT;

	if (!packed || lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0) != LZMA_OK)
		return -1;

	uint64_t limit = MIN(MAX_UNPACKED_BYTES,
			     ALWAYS_UNPACKED_BYTES + MAX_PACKING_RATIO * section->sh_size);
	auto_close int fd = memfd_create("debugdata", MFD_CLOEXEC);
	auto_mem uint8_t *chunk = xmalloc(CHUNK_BYTES);
	lzma_ret result = LZMA_OK;

	stream.next_in = packed;
	stream.avail_in = section->sh_size;
	while (result == LZMA_OK) {
		stream.next_out = chunk;
		stream.avail_out = CHUNK_BYTES;
		result = lzma_code(&stream, LZMA_FINISH);

		ssize_t size = stream.next_out - chunk;

		if (stream.total_out > limit || write(fd, chunk, size) != size)
			return -1;
	}
	return result == LZMA_STREAM_END ? take_fd(fd) : -1;
}
