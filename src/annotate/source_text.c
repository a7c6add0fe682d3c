#include "annotate/source_text.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/intern.h"
#include "elf/held_file.h"

#define MAX_TOTAL_BYTES (64u << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct source_file {
	char *bytes;
	VECTOR(uint32_t) starts; /* of its lines */
};

struct source_text {
	struct stat binary;
	size_t bytes;
	struct intern paths;
	VECTOR(struct source_file) files; /* of `paths` */
};

struct source_text *source_text_new(const struct binary *binary)
{
	struct source_text *text = xcalloc(1, sizeof(*text));

	if (fstat(binary_fd(binary), &text->binary) < 0)
		text->binary.st_uid = NOBODY;
	return text;
}

void source_text_free(struct source_text *text)
{
	if (!text)
		return;
	vector_for_each(file, &text->files) {
		free(file->bytes);
		vector_deinit(&file->starts);
	}
	vector_deinit(&text->files);
	intern_deinit(&text->paths);
	free(text);
}

static void split_lines(struct source_file *file, size_t size)
{
	char *bytes = file->bytes;
	size_t start = strncmp(bytes, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;

	while (start < size) {
		size_t next = (char *)memchr(bytes + start, '\n', size + 1 - start) - bytes + 1;
		size_t end = next - 1;

		while (end > start && isspace((unsigned char)bytes[end - 1]))
			end--;
		bytes[end] = '\0';
		vector_push(&file->starts, start + strspn(bytes + start, " \t"));
		start = next;
	}
}

static struct source_file read_source(struct source_text *text, const char *path)
{
	auto_close int fd = open_regular_file_for(text->binary.st_uid, -1, path);
	struct source_file file = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 ||
	    (uint64_t)status.st_size > MAX_TOTAL_BYTES - text->bytes)
		return file;
	if (status.st_mtime > text->binary.st_mtime)
		note("%s is newer than the program, so its lines may have moved", path);
	text->bytes += status.st_size;
	file.bytes = xcalloc(status.st_size + 2, 1);
	file.bytes[status.st_size] = '\n';
	if (pread(fd, file.bytes, status.st_size, 0) == status.st_size)
		split_lines(&file, status.st_size);
	return file;
}

const char *source_text_line(struct source_text *text, const char *path, uint32_t line)
{
	uint32_t id = intern_add_string(&text->paths, path);

	if (id == text->files.size)
		vector_push(&text->files, read_source(text, path));

	const struct source_file *file = &text->files.items[id];

	return line && line <= file->starts.size ? file->bytes + file->starts.items[line - 1] : "";
}
