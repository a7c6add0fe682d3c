#include "symbol/source_lines.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "elf/elf_file.h"
#include "elf/go_binary.h"
#include "elf/holes.h"
#include "symbol/dwarf_frames.h"
#include "symbol/split_files.h"

/* A worker's limits grow with the files that it reads. */
#define LEAST_MEMORY (64ULL << 20)
#define MEMORY_PER_BYTE 16
#define MOST_MEMORY (4ULL << 30)
#define LEAST_SECONDS 2
#define BYTES_PER_SECOND (2u << 20)
#define MOST_SECONDS 30
#define SMALL_FILE_BYTES (1u << 20)

/* Then come the offsets, and for each its symbol if that is shared, with a NUL. */
struct request_header {
	uint64_t elf_offset, dwarf_offset; /* in an archive */
	uint64_t count;
};

/* Then come the rows, and the strings with their NULs. */
struct reply_header {
	uint32_t row_count;
	uint32_t understood;
};

/* For small files, which cost less to read than a fork does. */
static struct worker shared_worker = WORKER_INITIALIZER;

void source_lines_deinit(struct source_lines *lines)
{
	intern_deinit(&lines->offsets);
	intern_deinit(&lines->strings);
	vector_deinit(&lines->runs);
	vector_deinit(&lines->rows);
}

size_t source_lines_bytes(const struct source_lines *lines)
{
	return intern_memory(&lines->offsets) + intern_memory(&lines->strings) +
	       lines->runs.size * sizeof(struct source_run) +
	       lines->rows.size * sizeof(struct line_row);
}

static struct source_run *find_run(const struct source_lines *lines, uint64_t offset)
{
	uint32_t id;

	return intern_find(&lines->offsets, &offset, sizeof(offset), &id) ? &lines->runs.items[id]
									  : NULL;
}

void source_lines_find_missing(const struct source_lines *lines, const uint64_t *offsets,
			       size_t count, offset_list *missing)
{
	auto_intern struct intern seen = INTERN_FIXED(uint64_t);

	missing->size = 0;
	for (size_t i = 0; i < count; i++) {
		if (offsets[i] < SPLIT_FILE_WANTED && !find_run(lines, offsets[i]) &&
		    intern_add(&seen, &offsets[i], sizeof(offsets[i])) == missing->size)
			vector_push(missing, offsets[i]);
	}
}

static int compare_places(const void *left, const void *right)
{
	const struct queried_place *a = left, *b = right;

	return compare_numbers(a->address, b->address);
}

static uint64_t code_start_of(const struct elf_file *elf)
{
	uint64_t start = UINT64_MAX;

	vector_for_each(section, &elf->sections) {
		if (section->sh_flags & SHF_EXECINSTR)
			start = MIN(start, section->sh_addr);
	}
	return start == UINT64_MAX ? sizeof(Elf64_Ehdr) : start;
}

static bool all_answered(const struct line_query *query)
{
	vector_for_each(place, &query->places) {
		if (!place->answered)
			return false;
	}
	return true;
}

static void write_reply(const struct line_query *query, bool understood, FILE *out)
{
	fwrite(&(struct reply_header){ query->rows.size, understood }, sizeof(struct reply_header),
	       1, out);
	vector_for_each(row, &query->rows)
		fwrite(row, sizeof(*row), 1, out);
	for (uint32_t id = 0; id < query->strings.count; id++)
		fprintf(out, "%s%c", intern_string(&query->strings, id), '\0');
}

static void answer_request(const struct worker_input *input, FILE *out)
{
	const struct request_header *request = input->bytes;
	const struct dwarf_files files = { input->fds[1], request->dwarf_offset, input->fds[2] };
	const uint64_t *offsets = (const void *)(request + 1);
	const char *symbol = (const char *)(offsets + request->count);
	auto_free(elf_file) struct elf_file *elf =
		elf_file_new_at(input->fds[0], request->elf_offset);
	struct line_query query = { 0 };

	if (!elf)
		return;
	for (size_t i = 0; i < request->count; i++, symbol += strlen(symbol) + 1) {
		struct queried_place place = { .offset = offsets[i],
					       .shared_symbol = symbol[0] ? symbol : NULL };

		if (elf_file_code_address(elf, offsets[i], &place.address))
			vector_push(&query.places, place);
	}
	vector_sort(&query.places, compare_places);
	/* Go's own tables need no unpacking, which leaves DWARF the C code of a cgo program. */
	go_binary_answer(&query, elf);

	bool understood = files.fd < 0 || all_answered(&query) ||
			  dwarf_frames_answer(&query, &files, code_start_of(elf));

	write_reply(&query, understood, out);
	vector_deinit(&query.places);
	vector_deinit(&query.rows);
	intern_deinit(&query.strings);
}

static uint64_t size_of(int fd)
{
	uint64_t size = file_stored_bytes(fd);

	return MIN(size, MOST_MEMORY);
}

static void append(byte_vector *bytes, const void *more, size_t size)
{
	vector_resize(bytes, bytes->size + size);
	memcpy(bytes->items + bytes->size - size, more, size);
}

static void write_request(const struct source_files *files, const offset_list *offsets,
			  byte_vector *request)
{
	const struct object_file *object = files->object;
	const struct request_header header = {
		object->elf->start, files->dwarf_fd == object->file.fd ? object->elf->start : 0,
		offsets->size
	};
	struct symbol symbol;

	append(request, &header, sizeof(header));
	append(request, offsets->items, offsets->size * sizeof(*offsets->items));
	vector_for_each(offset, offsets) {
		const char *name =
			symbol_table_find(files->symbols, *offset, &symbol) && symbol.is_shared
				? symbol.name
				: "";

		append(request, name, strlen(name) + 1);
	}
}

static enum worker_result ask_worker(const struct source_files *files, int extra_fd,
				     const byte_vector *request, uint64_t deadline_ns,
				     byte_vector *reply)
{
	int binary_fd = files->object->file.fd;
	uint64_t size =
		size_of(files->dwarf_fd >= 0 ? files->dwarf_fd : binary_fd) + size_of(extra_fd);
	struct worker_job job = {
		.run = answer_request,
		.input = { request->items,
			   request->size,
			   { binary_fd, files->dwarf_fd, extra_fd } },
		.deadline_ns = deadline_ns,
		.cpu_ns =
			MIN(MOST_SECONDS, LEAST_SECONDS + size / BYTES_PER_SECOND) * NS_PER_SECOND,
		.memory_bytes = MIN(MOST_MEMORY,
				    LEAST_MEMORY + MAX(size, SMALL_FILE_BYTES) * MEMORY_PER_BYTE),
		.worker = size <= SMALL_FILE_BYTES ? &shared_worker : NULL,
		.author = files->object->file.owner,
	};

	return worker_run(&job, reply);
}

struct parsed_reply {
	const struct line_row *rows, *rows_end;
	VECTOR(const char *) strings;
	bool understood;
};

static void parsed_reply_deinit(struct parsed_reply *parsed)
{
	vector_deinit(&parsed->strings);
}

#define auto_parsed_reply __attribute__((cleanup(parsed_reply_deinit)))

/* Without rows if it is corrupt. */
static struct parsed_reply parse_reply(const byte_vector *reply)
{
	const struct reply_header *header = (const void *)reply->items;
	struct parsed_reply parsed = { 0 };

	if (reply->size < sizeof(*header) ||
	    header->row_count > (reply->size - sizeof(*header)) / sizeof(struct line_row))
		return parsed;
	parsed.understood = header->understood;
	parsed.rows = (const void *)(header + 1);
	parsed.rows_end = parsed.rows + header->row_count;
	for (const char *text = (const char *)parsed.rows_end, *end;
	     (end = memchr(text, '\0', reply->items + reply->size - text)); text = end + 1)
		vector_push(&parsed.strings, text);
	return parsed;
}

static bool has_its_strings(const struct parsed_reply *parsed, const struct line_row *row)
{
	return row->name < parsed->strings.size && row->file < parsed->strings.size;
}

static int gather_wanted(const struct object_file *object, const byte_vector *reply)
{
	auto_parsed_reply struct parsed_reply parsed = parse_reply(reply);
	auto_vector VECTOR(struct wanted_split_file) wanted = { 0 };

	for (const struct line_row *row = parsed.rows; row < parsed.rows_end; row++) {
		if (row->offset == SPLIT_FILE_WANTED && has_its_strings(&parsed, row))
			vector_push(&wanted,
				    (struct wanted_split_file){ parsed.strings.items[row->file],
								parsed.strings.items[row->name],
								row->position.line });
	}
	return split_files_gather(object, wanted.items, wanted.size);
}

enum worker_result source_lines_read(const struct source_files *files, const offset_list *offsets,
				     uint64_t deadline_ns, byte_vector *reply)
{
	auto_vector byte_vector request = { 0 };

	write_request(files, offsets, &request);

	enum worker_result result =
		ask_worker(files, files->shared_dwarf_fd, &request, deadline_ns, reply);
	auto_close int split_fd = result == WORKER_DONE ? gather_wanted(files->object, reply) : -1;

	return split_fd < 0 ? result : ask_worker(files, split_fd, &request, deadline_ns, reply);
}

static void add_row(struct source_lines *lines, struct line_row row)
{
	struct source_run *run = find_run(lines, row.offset);

	if (run && !run->count)
		run->first = lines->rows.size;
	if (run && run->first + run->count == lines->rows.size) {
		vector_push(&lines->rows, row);
		run->count++;
	}
}

bool source_lines_add(struct source_lines *lines, const offset_list *offsets,
		      const byte_vector *reply)
{
	auto_parsed_reply struct parsed_reply parsed = parse_reply(reply);
	auto_vector VECTOR(uint32_t) ids = { 0 };

	vector_for_each(text, &parsed.strings)
		vector_push(&ids, intern_add_string(&lines->strings, *text));
	lines->offsets.key_size = sizeof(uint64_t);
	vector_for_each(offset, offsets)
		intern_add(&lines->offsets, offset, sizeof(*offset));
	vector_resize(&lines->runs, lines->offsets.count);
	for (const struct line_row *row = parsed.rows; row < parsed.rows_end; row++) {
		if (row->name < ids.size && row->file < ids.size)
			add_row(lines, (struct line_row){ row->offset, ids.items[row->name],
							  ids.items[row->file], row->position });
	}
	return parsed.understood;
}

bool source_lines_get(const struct source_lines *lines, uint64_t offset, size_t depth,
		      struct source_line *line)
{
	const struct source_run *run = find_run(lines, offset);

	if (!run || depth >= run->count)
		return false;

	const struct line_row *row = &lines->rows.items[run->first + depth];

	*line = (struct source_line){ .inlined = depth + 1 < run->count
							 ? intern_string(&lines->strings, row->name)
							 : NULL,
				      .file = intern_string(&lines->strings, row->file),
				      .line = row->position.line,
				      .start_line = row->position.start_line,
				      .discriminator = row->position.discriminator };
	return true;
}
