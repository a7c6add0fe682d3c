#include "symbol/source_lines.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "elf/elf_file.h"
#include "elf/go_binary.h"
#include "elf/holes.h"
#include "symbol/dwarf_frames.h"

/* A worker's limits grow with the files that it reads. */
#define LEAST_MEMORY (64ULL << 20)
#define MEMORY_PER_BYTE 16
#define MOST_MEMORY (4ULL << 30)
#define LEAST_SECONDS 2
#define BYTES_PER_SECOND (2u << 20)
#define MOST_SECONDS 30
#define SMALL_FILE_BYTES (1u << 20)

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
		if (offsets[i] <= UINT32_MAX && !find_run(lines, offsets[i]) &&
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
	const struct source_files files = { .binary_fd = input->fds[0],
					    .dwarf_fd = input->fds[1],
					    .shared_dwarf_fd = input->fds[2] };
	const uint64_t *offsets = input->bytes;
	auto_free(elf_file) struct elf_file *elf = elf_file_new(files.binary_fd);
	struct line_query query = { 0 };

	if (!elf)
		return;
	for (const uint64_t *offset = offsets; offset < offsets + input->size / sizeof(*offset);
	     offset++) {
		struct queried_place place = { .offset = *offset };

		if (elf_file_code_address(elf, *offset, &place.address))
			vector_push(&query.places, place);
	}
	vector_sort(&query.places, compare_places);
	/* Go's own tables need no unpacking, which leaves DWARF the C code of a cgo program. */
	go_binary_answer(&query, elf);

	bool understood = files.dwarf_fd < 0 || all_answered(&query) ||
			  dwarf_frames_answer(&query, files.dwarf_fd, files.shared_dwarf_fd,
					      code_start_of(elf));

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

enum worker_result source_lines_read(const struct source_files *files, const offset_list *offsets,
				     uint64_t deadline_ns, byte_vector *reply)
{
	uint64_t size = size_of(files->dwarf_fd >= 0 ? files->dwarf_fd : files->binary_fd) +
			size_of(files->shared_dwarf_fd);
	struct worker_job job = {
		.run = answer_request,
		.input = { offsets->items,
			   offsets->size * sizeof(*offsets->items),
			   { files->binary_fd, files->dwarf_fd, files->shared_dwarf_fd } },
		.deadline_ns = deadline_ns,
		.cpu_ns =
			MIN(MOST_SECONDS, LEAST_SECONDS + size / BYTES_PER_SECOND) * NS_PER_SECOND,
		.memory_bytes = MIN(MOST_MEMORY,
				    LEAST_MEMORY + MAX(size, SMALL_FILE_BYTES) * MEMORY_PER_BYTE),
		.worker = size <= SMALL_FILE_BYTES ? &shared_worker : NULL,
		.author = files->owner,
	};

	return worker_run(&job, reply);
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
	const struct reply_header *header = (const void *)reply->items;
	auto_vector VECTOR(uint32_t) ids = { 0 };

	if (reply->size < sizeof(*header) ||
	    header->row_count > (reply->size - sizeof(*header)) / sizeof(struct line_row))
		return false;

	const struct line_row *rows = (const void *)(header + 1);
	const char *text = (const char *)(rows + header->row_count);

	for (const char *end; (end = memchr(text, '\0', reply->items + reply->size - text));
	     text = end + 1)
		vector_push(&ids, intern_add_string(&lines->strings, text));
	lines->offsets.key_size = sizeof(uint64_t);
	vector_for_each(offset, offsets)
		intern_add(&lines->offsets, offset, sizeof(*offset));
	vector_resize(&lines->runs, lines->offsets.count);
	for (const struct line_row *row = rows; row < rows + header->row_count; row++) {
		if (row->name < ids.size && row->file < ids.size)
			add_row(lines, (struct line_row){ row->offset, ids.items[row->name],
							  ids.items[row->file], row->position });
	}
	return header->understood;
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
