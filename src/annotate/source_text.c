#include "annotate/source_text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/text.h"
#include "elf/held_file.h"

#define MAX_TOTAL_BYTES (64u << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SOURCE_NAMES \
	"*.@(py|pyw|pyx|java|kt|scala|groovy|clj|?([cm])[jt]s?(x)|rb|rake|erb|php|phtml|pl|pm)"

struct source_file {
	char *bytes;
	VECTOR(uint32_t) starts; /* of its lines */
};

struct source_text {
	uid_t author;	      /* who chose the paths */
	time_t newest;	      /* a file that was changed later may not match */
	const char *function; /* if it is a managed one */
	const char *directory;
	size_t bytes;
	struct intern paths;
	VECTOR(struct source_file) files; /* of `paths` */
};

struct source_text *source_text_new(const struct binary *binary, const char *directory)
{
	struct source_text *text = xmalloc(sizeof(*text));
	struct stat status = { .st_uid = NOBODY };

	fstat(binary_fd(binary), &status);
	*text = (struct source_text){ .author = status.st_uid,
				      .newest = status.st_mtime,
				      .directory = directory };
	return text;
}

struct source_text *source_text_of_function(const struct profile *profile,
					    const struct profile_function *function,
					    const char *directory)
{
	struct source_text *text = xmalloc(sizeof(*text));
	uint64_t end_ns =
		profile->start_time_ns ? profile->start_time_ns + profile->duration_ns : UINT64_MAX;

	*text = (struct source_text){ .author = geteuid() ?: NOBODY,
				      .newest = end_ns / NS_PER_SECOND,
				      .function = function->name,
				      .directory = directory };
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
		vector_push(&file->starts, start);
		start = next;
	}
}

/*
 * Any process can call its code /etc/shadow, and a profile does not say whose it was. So root reads
 * what only some may read only if it is named like source.
 */
static int open_as_named(const struct source_text *text, const char *path)
{
	if (text->function && path[0] == '/' && !fnmatch(SOURCE_NAMES, path, FNM_EXTMATCH))
		return open_recorded_path(path);
	return open_regular_file_for(text->author, -1, path);
}

/* The path below the directory, less as many of its own directories as it takes. */
static int open_below(const struct source_text *text, const char *directory, const char *path)
{
	auto_mem char *root = realpath(directory, NULL);
	int fd = -1;

	for (const char *tail = path; root && tail && fd < 0; tail = strchr(tail, '/')) {
		tail += strspn(tail, "/");

		auto_mem char *whole = xasprintf("%s/%s", strcmp(root, "/") ? root : "", tail);

		fd = open_as_named(text, whole);
	}
	return fd;
}

/* A JVM knows only the file's name: its directories are those of the class's package. */
static char *with_package(const char *function, const char *file)
{
	auto_mem char *package = xstrdup(function);

	for (int names = 0; names < 2; names++)
		*(strrchr(package, '.') ?: package) = '\0';
	for (char *dot = package; (dot = strchr(dot, '.'));)
		*dot = '/';
	return xasprintf("%s/%s", package, file);
}

static int open_source(const struct source_text *text, const char *path)
{
	static const char *const usual[] = { ".", "src", "src/main/java", "src/test/java" };

	if (starts_with(path, "file://"))
		path += strlen("file://");

	auto_mem char *longer =
		text->function && !strchr(path, '/') ? with_package(text->function, path) : NULL;
	int fd = text->directory ? open_below(text, text->directory, longer ?: path) : -1;

	if (fd < 0 && (path[0] == '/' || !text->function))
		return open_as_named(text, path);
	for (size_t i = 0; i < ARRAY_SIZE(usual) && fd < 0; i++)
		fd = open_below(text, usual[i], longer ?: path);
	return fd;
}

static struct source_file read_source(struct source_text *text, const char *path)
{
	auto_close int fd = open_source(text, path);
	struct source_file file = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 ||
	    (uint64_t)status.st_size > MAX_TOTAL_BYTES - text->bytes)
		return file;
	if (status.st_mtime > text->newest)
		note("%s is newer than the %s, so its lines may have moved", path,
		     text->function ? "profile" : "program");
	text->bytes += status.st_size;
	file.bytes = xcalloc(status.st_size + 2, 1);
	file.bytes[status.st_size] = '\n';
	if (pread(fd, file.bytes, status.st_size, 0) == status.st_size)
		split_lines(&file, status.st_size);
	return file;
}

static const struct source_file *file_at(struct source_text *text, const char *path)
{
	uint32_t id = intern_add_string(&text->paths, path);

	if (id == text->files.size)
		vector_push(&text->files, read_source(text, path));
	return &text->files.items[id];
}

uint32_t source_text_line_count(struct source_text *text, const char *path)
{
	return file_at(text, path)->starts.size;
}

const char *source_text_whole_line(struct source_text *text, const char *path, uint32_t line)
{
	const struct source_file *file = file_at(text, path);

	return line && line <= file->starts.size ? file->bytes + file->starts.items[line - 1] : "";
}

const char *source_text_line(struct source_text *text, const char *path, uint32_t line)
{
	const char *whole = source_text_whole_line(text, path, line);

	return whole + strspn(whole, " \t");
}
