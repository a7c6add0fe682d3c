#include "perf/header.h"

#include <errno.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/alloc.h"

#define MAX_EVENTS_IN_FILE 4096
#define MAX_FEATURE_BYTES (64 << 20)
#define BUILD_ID_BYTES 20
#define MISC_BUILD_ID_SIZE (1 << 15)

enum feature {
	FEATURE_BUILD_IDS = 2,
	FEATURE_RELEASE = 4,
	FEATURE_MACHINE = 6,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK = 29,
	FEATURE_BITS = 256,
};

enum header_record {
	RECORD_ATTR = 64,
	RECORD_BUILD_ID = 67,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
};

#define UPDATE_NAME 2

struct file_section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t magic, size, attr_size;
	struct file_section attrs, data, unused;
	uint8_t features[FEATURE_BITS / 8];
};

void perf_header_deinit(struct perf_header *header)
{
	vector_for_each(event, &header->events)
		free(event->name);
	vector_deinit(&header->events);
	intern_deinit(&header->ids);
	vector_deinit(&header->event_of_id);
	intern_deinit(&header->paths);
	vector_deinit(&header->build_ids);
	free(header->release);
	free(header->machine);
}

char *perf_string(struct cursor bytes)
{
	return xstrndup((const char *)bytes.next, MIN(bytes.end - bytes.next, PATH_MAX));
}

static void replace_string(char **text, struct cursor bytes)
{
	free(*text);
	*text = perf_string(bytes);
}

static struct cursor counted_string(struct cursor *bytes)
{
	return cursor_split(bytes, cursor_fixed(bytes, 4));
}

struct build_id build_id_from(struct cursor bytes, size_t size)
{
	struct build_id id = { "" };

	for (size_t i = 0; i < MIN(size, BUILD_ID_BYTES); i++)
		snprintf(id.text + 2 * i, 3, "%02x", (unsigned int)cursor_fixed(&bytes, 1));
	return id;
}

static void add_build_id(struct perf_header *header, uint16_t misc, struct cursor body)
{
	cursor_skip(&body, sizeof(pid_t));

	struct cursor bytes = cursor_split(&body, BUILD_ID_BYTES);
	size_t size = cursor_fixed(&body, 4) & UINT8_MAX;
	auto_mem char *path = perf_string(body);
	uint32_t id = intern_add_string(&header->paths, path);

	vector_resize(&header->build_ids, header->paths.count);
	header->build_ids.items[id] =
		build_id_from(bytes, misc & MISC_BUILD_ID_SIZE ? size : BUILD_ID_BYTES);
}

const char *perf_header_build_id(const struct perf_header *header, const char *path)
{
	uint32_t id;

	return intern_find(&header->paths, path, strlen(path) + 1, &id)
		       ? header->build_ids.items[id].text
		       : "";
}

int perf_header_event_of(const struct perf_header *header, uint64_t id)
{
	uint32_t index;

	return intern_find(&header->ids, &id, sizeof(id), &index)
		       ? (int)header->event_of_id.items[index]
		       : -1;
}

static int add_event(struct perf_header *header, struct cursor attr, struct cursor ids,
		     struct error *err)
{
	struct perf_event event = { 0 };

	if (attr.failed || attr.end - attr.next < PERF_ATTR_SIZE_VER0)
		return refuse_perf_data(err, "an event is not whole");
	if (header->events.size == MAX_EVENTS_IN_FILE)
		return error_set(err, EFBIG, "it has more than the limit of %d events",
				 MAX_EVENTS_IN_FILE);
	memcpy(&event.attr, attr.next, MIN((size_t)(attr.end - attr.next), sizeof(event.attr)));
	for (uint64_t id; id = cursor_fixed(&ids, 8), !ids.failed;) {
		if (intern_add(&header->ids, &id, sizeof(id)) == header->event_of_id.size)
			vector_push(&header->event_of_id, header->events.size);
	}
	vector_push(&header->events, event);
	return 0;
}

static void read_names(struct perf_header *header, struct cursor bytes)
{
	size_t count = cursor_fixed(&bytes, 4), attr_size = cursor_fixed(&bytes, 4);

	for (size_t i = 0; i < MIN(count, header->events.size); i++) {
		cursor_skip(&bytes, attr_size);

		uint64_t id_count = cursor_fixed(&bytes, 4);
		struct cursor name = counted_string(&bytes);

		if (cursor_skip(&bytes, 8 * id_count))
			replace_string(&header->events.items[i].name, name);
	}
}

static void read_build_ids(struct perf_header *header, struct cursor bytes)
{
	while (bytes.next < bytes.end) {
		cursor_skip(&bytes, 4);

		uint16_t misc = cursor_fixed(&bytes, 2);
		struct cursor body = cursor_split(&bytes, cursor_fixed(&bytes, 2) -
								  sizeof(struct perf_event_header));

		if (!body.failed)
			add_build_id(header, misc, body);
	}
}

static int read_feature(struct perf_header *header, uint64_t feature, struct cursor bytes,
			struct error *err)
{
	if (feature == FEATURE_BUILD_IDS) {
		read_build_ids(header, bytes);
	} else if (feature == FEATURE_RELEASE) {
		replace_string(&header->release, counted_string(&bytes));
	} else if (feature == FEATURE_MACHINE) {
		replace_string(&header->machine, counted_string(&bytes));
	} else if (feature == FEATURE_EVENT_NAMES) {
		read_names(header, bytes);
	} else if (feature == FEATURE_CLOCK) {
		cursor_skip(&bytes, 8);
		header->wall_less_clock_ns = cursor_fixed(&bytes, 8);
		header->wall_less_clock_ns -= cursor_fixed(&bytes, 8);
		header->has_wall_clock = !bytes.failed;
	} else if (feature == FEATURE_DIRECTORY && bytes.next < bytes.end) {
		return error_set(
			err, ENOTSUP,
			"perf wrote it with --threads: join its files with 'perf inject -i DIR -o FILE'");
	}
	return 0;
}

int perf_header_add_record(struct perf_header *header, struct perf_event_header record,
			   struct cursor body, struct error *err)
{
	struct cursor peek = body;
	uint64_t first_word = cursor_fixed(&peek, 8);

	if (record.type == RECORD_ATTR) {
		struct cursor attr = cursor_split(&body, first_word >> 32);

		return add_event(header, attr, body, err);
	}
	if (record.type == RECORD_FEATURE && first_word != FEATURE_DIRECTORY)
		return read_feature(header, first_word, peek, err);
	if (record.type == RECORD_BUILD_ID)
		add_build_id(header, record.misc, body);
	if (record.type == RECORD_EVENT_UPDATE && first_word == UPDATE_NAME) {
		int event = perf_header_event_of(header, cursor_fixed(&peek, 8));

		if (event >= 0)
			replace_string(&header->events.items[event].name, peek);
	}
	return 0;
}

/* Sections may overlap, so together they get a budget. */
struct section_reader {
	int fd;
	uint64_t file_size, budget;
	VECTOR(uint8_t) bytes;
};

/* The result has failed if the section cannot be had, and lasts until the next call. */
static struct cursor read_section(struct section_reader *reader, struct file_section section)
{
	bool fits = section.size <= MIN(reader->budget, MAX_FEATURE_BYTES) &&
		    section.offset <= reader->file_size;
	size_t size = fits ? section.size : 0;

	reader->budget -= size;
	vector_reserve(&reader->bytes, size + 1);
	fits = fits &&
	       pread(reader->fd, reader->bytes.items, size, section.offset) == (ssize_t)size;
	return (struct cursor){ reader->bytes.items, reader->bytes.items + (fits ? size : 0),
				!fits };
}

static struct file_section section_at(struct section_reader *reader, uint64_t offset)
{
	struct file_section section = { UINT64_MAX, 0 };

	if (offset <= reader->file_size)
		(void)!pread(reader->fd, &section, sizeof(section), offset);
	return section;
}

static int read_events(struct perf_header *header, struct section_reader *reader,
		       const struct file_header *file, struct error *err)
{
	size_t attr_size = file->attr_size - sizeof(struct file_section);

	if (file->attr_size < PERF_ATTR_SIZE_VER0 || attr_size < PERF_ATTR_SIZE_VER0)
		return refuse_perf_data(err, "its header is wrong");
	for (uint64_t i = 0; i < file->attrs.size / file->attr_size; i++) {
		uint64_t at = file->attrs.offset + i * file->attr_size;
		uint8_t attr[sizeof(struct perf_event_attr)];
		size_t size = MIN(attr_size, sizeof(attr));
		bool is_whole = pread(reader->fd, attr, size, at) == (ssize_t)size;

		if (add_event(header, (struct cursor){ attr, attr + size, !is_whole },
			      read_section(reader, section_at(reader, at + attr_size)), err) < 0)
			return -1;
	}
	return 0;
}

static int read_features(struct perf_header *header, struct section_reader *reader,
			 const struct file_header *file, struct error *err)
{
	uint64_t at = file->data.offset + file->data.size;

	for (int feature = 0; feature <= FEATURE_CLOCK; feature++) {
		if (!isset(file->features, feature))
			continue;

		struct file_section section = section_at(reader, at);

		at += sizeof(section);
		if (section.offset > reader->file_size ||
		    section.size > reader->file_size - section.offset)
			return refuse_perf_data(err, "its end is missing");
		if (read_feature(header, feature, read_section(reader, section), err) < 0)
			return -1;
	}
	return 0;
}

int perf_header_read(struct perf_header *header, int fd, struct error *err)
{
	struct file_header file;
	struct stat status;

	if (fstat(fd, &status) < 0 || pread(fd, &file, sizeof(file), 0) != sizeof(file) ||
	    file.data.offset > (uint64_t)status.st_size)
		return refuse_perf_data(err, "its header is not whole");

	struct section_reader reader = { .fd = fd,
					 .file_size = status.st_size,
					 .budget = status.st_size };
	int result = read_events(header, &reader, &file, err);

	if (!result && file.data.size)
		result = read_features(header, &reader, &file, err);
	vector_deinit(&reader.bytes);
	header->data_offset = file.data.offset;
	header->data_size = file.data.size;
	return result;
}
