#include "elf/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/alloc.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define CHUNK_BYTES (128u << 10)
#define MAX_UNPACKED_BYTES (128u << 20)
/* Symbol tables shrink about sixfold, but a small one may be mostly padding. */
#define MAX_PACKING_RATIO 64
#define ALWAYS_UNPACKED_BYTES (4u << 20)
/* Enough for the dictionary of `xz -9`. */
#define MAX_XZ_MEMORY (80u << 20)

struct search {
	const struct elf_file *binary;
	char build_id[BUILD_ID_TEXT_SIZE];
	char link[NAME_MAX + 1]; /* "" if the binary has no debuglink */
	uint32_t checksum;
	struct debug_file found;
};

static void read_debuglink(struct search *search)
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

static bool matches(struct search *search, int fd)
{
	auto_free(elf_file) struct elf_file *debug = elf_file_new(fd);
	char build_id[BUILD_ID_TEXT_SIZE];

	if (!debug || !has_same_code_layout(search->binary, debug))
		return false;
	elf_file_build_id(debug, build_id);
	if (strcmp(build_id, search->build_id) != 0 && (build_id[0] || !search->link[0]))
		return false;
	/* Builds that differ only in their functions' names can share an id, but not a checksum. */
	if (!search->link[0])
		return true;
	search->found.checksum = checksum_start(fd, debug->size, search->checksum);
	return checksum_state(search->found.checksum, false) != CHECKSUM_WRONG;
}

static bool try_file(struct search *search, int fd)
{
	if (fd < 0)
		return false;
	search->found.file = held_file_from(fd);
	if (!matches(search, fd))
		debug_file_close(&search->found);
	return search->found.file.fd >= 0;
}

/* The binary's owner chose the path, and may have left a link there. */
static int open_for_owner(const struct elf_file *binary, int root_fd, const char *path)
{
	auto_close int fd = open_regular_file(root_fd, path);

	/* The owner's own file may be in a directory that only one of the owner's groups can enter.
	 */
	if (fd < 0 || held_file_from(fd).owner == binary->owner)
		return take_fd(fd);
	return open_regular_file_for(binary->owner, root_fd, path);
}

/* Takes over `path`. */
static bool try_path(struct search *search, int root_fd, char *path)
{
	int fd = open_for_owner(search->binary, root_fd, path);

	free(path);
	return try_file(search, fd);
}

static char *path_by_build_id(const char *id)
{
	return xasprintf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
}

static bool search_root(struct search *search, int root_fd, const char *path)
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

static struct search search_for(const struct elf_file *binary)
{
	struct search search = { .binary = binary, .found = NO_DEBUG_FILE };

	elf_file_build_id(binary, search.build_id);
	read_debuglink(&search);
	return search;
}

struct debug_file debug_file_find(const struct elf_file *binary, const struct binary_origin *origin)
{
	struct search search = search_for(binary);

	if (origin->root_fd < 0 || !search_root(&search, origin->root_fd, origin->path))
		search_root(&search, -1, origin->path);
	return search.found;
}

struct debug_file debug_file_adopt(const struct elf_file *binary, int fd)
{
	struct search search = search_for(binary);

	try_file(&search, fd);
	return search.found;
}

void debug_file_close(struct debug_file *debug)
{
	checksum_free(take(debug->checksum));
	held_file_close(&debug->file);
}

bool debug_file_is_verified(struct debug_file *debug, bool wait)
{
	return debug->file.fd >= 0 &&
	       (!debug->checksum || checksum_state(debug->checksum, wait) == CHECKSUM_RIGHT);
}

/* Takes over `fd`. */
static bool try_shared(int fd, const char *build_id, struct held_file *found)
{
	if (fd < 0)
		return false;
	*found = held_file_from(fd);

	auto_free(elf_file) struct elf_file *elf = elf_file_new_of_any_type(fd);
	char its_id[BUILD_ID_TEXT_SIZE] = "";

	if (elf)
		elf_file_build_id(elf, its_id);
	if (strcmp(its_id, build_id) != 0)
		held_file_close(found);
	return found->fd >= 0;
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

struct held_file debug_file_find_shared(const struct elf_file *dwarf,
					const struct binary_origin *origin,
					struct debuginfod *debuginfod)
{
	const Elf64_Shdr *section = elf_file_section_named(dwarf, ".gnu_debugaltlink");
	auto_mem char *link = elf_file_load_section(dwarf, section, PATH_MAX);
	struct held_file found = NO_HELD_FILE;
	char id[BUILD_ID_TEXT_SIZE];

	if (!link)
		return found;

	size_t id_at = strlen(link) + 1, id_size = section->sh_size - id_at;

	if (id_size < 2 || id_size > MAX_BUILD_ID_BYTES)
		return found;
	for (size_t i = 0; i < id_size; i++)
		snprintf(id + 2 * i, 3, "%02x", (uint8_t)link[id_at + i]);

	auto_mem char *linked = resolve_link(dwarf->fd, link), *filed = path_by_build_id(id);
	const int roots[] = { origin->root_fd, -1 };

	for (size_t i = origin->root_fd < 0; i < ARRAY_SIZE(roots); i++) {
		if (try_shared(open_regular_file_for(dwarf->owner, roots[i], linked), id, &found) ||
		    try_shared(open_regular_file_for(dwarf->owner, roots[i], filed), id, &found))
			return found;
	}
	if (debuginfod)
		try_shared(debuginfod_fetch(debuginfod, id), id, &found);
	return found;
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
