#include "binary/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/alloc.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define CHUNK_BYTES (128u << 10)
#define MAX_CHECKSUMMED_BYTES (2ULL << 30)
#define MAX_HOLE_BYTES (16u << 20)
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
	struct held_file found;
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

static bool is_mostly_holes(const struct elf_file *file)
{
	off_t stored = 0;

	for (off_t data = 0, hole; (hole = lseek(file->fd, data, SEEK_HOLE)) >= 0;) {
		stored += hole - data;
		data = lseek(file->fd, hole, SEEK_DATA);
		if (data < 0)
			break;
	}
	return file->size > 2 * (uint64_t)stored + MAX_HOLE_BYTES;
}

static bool has_checksum(const struct elf_file *file, uint32_t expected)
{
	if (file->size > MAX_CHECKSUMMED_BYTES || is_mostly_holes(file))
		return false;

	auto_mem uint8_t *chunk = xmalloc(CHUNK_BYTES);
	uint32_t checksum = 0;

	for (uint64_t at = 0; at < file->size; at += CHUNK_BYTES) {
		size_t size = MIN(CHUNK_BYTES, file->size - at);

		if (!elf_file_read(file, at, chunk, size))
			return false;
		checksum = crc32(checksum, chunk, size);
	}
	return checksum == expected;
}

static bool has_same_code_layout(const struct elf_file *binary, const struct elf_file *debug)
{
	const Elf64_Shdr *ours = elf_file_section_named(binary, ".text");
	const Elf64_Shdr *theirs = elf_file_section_named(debug, ".text");

	return binary->machine == debug->machine &&
	       (!ours ||
		(theirs && ours->sh_addr == theirs->sh_addr && ours->sh_size == theirs->sh_size));
}

static bool matches(const struct search *search, int fd)
{
	auto_free(elf_file) struct elf_file *debug = elf_file_new(fd);
	char build_id[BUILD_ID_TEXT_SIZE];

	if (!debug || !has_same_code_layout(search->binary, debug))
		return false;
	elf_file_build_id(debug, build_id);
	if (strcmp(build_id, search->build_id) != 0 && (build_id[0] || !search->link[0]))
		return false;
	/* Builds that differ only in their functions' names can share an id, but not a checksum. */
	return !search->link[0] || has_checksum(debug, search->checksum);
}

/* Takes over `path`. */
static bool try_path(struct search *search, int root_fd, char *path)
{
	int fd = open_regular_file(root_fd, path);

	free(path);
	if (fd < 0)
		return false;
	search->found = held_file_from(fd);
	if (!matches(search, fd))
		held_file_close(&search->found);
	return search->found.fd >= 0;
}

static bool search_root(struct search *search, int root_fd, const char *path)
{
	const char *id = search->build_id, *link = search->link;
	const char *last_slash = path && path[0] == '/' ? strrchr(path, '/') : NULL;

	if (strlen(id) > 2 &&
	    try_path(search, root_fd,
		     xasprintf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2)))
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

struct held_file debug_file_find(const struct elf_file *binary, const struct binary_origin *origin)
{
	struct search search = { .binary = binary, .found = NO_HELD_FILE };

	elf_file_build_id(binary, search.build_id);
	read_debuglink(&search);
	if (origin->root_fd < 0 || !search_root(&search, origin->root_fd, origin->path))
		search_root(&search, -1, origin->path);
	return search.found;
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
