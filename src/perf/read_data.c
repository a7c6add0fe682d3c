/* perf.data. Stacks are kept as files and offsets, as in a recording, and named at the end. */
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "perf/kernel.h"
#include "perf/read.h"
#include "perf/records.h"
#include "perf/stack.h"
#include "perf/timed_samples.h"

#define NO_EVENT UINT32_MAX
#define FILE_ID_BYTES 24

struct task_key {
	int32_t pid, tid, cpu;
	uint32_t comm;
};

struct event_state {
	uint32_t index; /* in the profile */
	uint64_t lost_records, lost_samples;
	uint64_t walk_ends[WALK_END_COUNT];
};

struct data_reader {
	struct perf_header header;
	struct perf_tasks tasks;
	struct perf_code code;
	struct timed_samples samples;
	VECTOR(struct event_state) events; /* of the header's */
	struct intern words, task_keys, counters;
	VECTOR(uint32_t) label_sets; /* of `task_keys` */
	VECTOR(uint64_t) readings;   /* the last of each of `counters` */
	struct prefix_tree stacks;   /* of `words` */
	frame_vector frames;
};

static void data_reader_deinit(struct data_reader *reader)
{
	perf_code_deinit(&reader->code);
	perf_header_deinit(&reader->header);
	perf_tasks_deinit(&reader->tasks);
	timed_samples_deinit(&reader->samples);
	vector_deinit(&reader->events);
	intern_deinit(&reader->words);
	intern_deinit(&reader->task_keys);
	intern_deinit(&reader->counters);
	vector_deinit(&reader->label_sets);
	vector_deinit(&reader->readings);
	prefix_tree_deinit(&reader->stacks);
	vector_deinit(&reader->frames);
}

/* For a file whose writer never came to name its events. */
static char *name_from_attributes(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CPU_CLOCK)
		return xstrdup("cpu-clock");
	if (attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES)
		return xstrdup("cycles");
	return xasprintf("type-%u-config-%#llx", attr->type, attr->config);
}

/* As late as can be, since a pipe has their names after their attributes. */
static void add_events(struct data_reader *reader)
{
	while (reader->events.size < reader->header.events.size) {
		const struct perf_event *event = &reader->header.events.items[reader->events.size];
		auto_mem char *name =
			event->name ? xstrdup(event->name) : name_from_attributes(&event->attr);
		bool is_dummy = event->attr.type == PERF_TYPE_SOFTWARE &&
				event->attr.config == PERF_COUNT_SW_DUMMY;
		uint32_t index = is_dummy ? NO_EVENT : timed_samples_event(&reader->samples, name);

		vector_push(&reader->events, (struct event_state){ .index = index });
	}
}

static uint32_t labels_of(struct data_reader *reader, const struct perf_sample *sample)
{
	struct task_key key = { sample->pid, sample->tid, sample->cpu,
				perf_tasks_comm(&reader->tasks, sample->tid) };
	uint32_t id = intern_add(&reader->task_keys, &key, sizeof(key));

	if (id == reader->label_sets.size)
		vector_push(&reader->label_sets,
			    profile_builder_task(reader->samples.builder,
						 &(struct profile_task){
							 key.pid, key.tid, key.cpu,
							 .comm = intern_string(&reader->tasks.comms,
									       key.comm) }));
	return reader->label_sets.items[id];
}

static uint32_t add_stack(struct data_reader *reader, enum walk_end end)
{
	uint32_t node = NO_NODE;

	if (end >= WALK_FIRST_TRUNCATED)
		vector_push(&reader->frames, FRAME_TRUNCATED);
	for (size_t i = reader->frames.size; i--;)
		node = prefix_tree_child(
			&reader->stacks, node,
			intern_add(&reader->words, &reader->frames.items[i], sizeof(uint64_t)));
	return node;
}

static int count_sample(struct data_reader *reader, int event, struct profile_sample sample,
			enum walk_end end, uint64_t time, struct error *err)
{
	struct event_state *state = &reader->events.items[event];

	if (state->index == NO_EVENT)
		return 0;
	state->walk_ends[end]++;
	return timed_samples_add(&reader->samples, state->index, sample, time, err);
}

/* A group's leader samples for all: each member gets what it has counted since the last time. */
static int count_readings(struct data_reader *reader, const struct perf_sample *sample,
			  struct profile_sample added, enum walk_end end, struct error *err)
{
	for (struct cursor readings = sample->readings; readings.next < readings.end;) {
		struct cursor reading = cursor_split(&readings, 8 * sample->reading_words);
		uint64_t value = cursor_fixed(&reading, 8);

		cursor_skip(&reading, 8 * (sample->id_word - 1));

		uint64_t id = cursor_fixed(&reading, 8);
		int event = perf_header_event_of(&reader->header, id);
		bool is_per_thread = reader->header.events.items[sample->event].attr.inherit;
		uint64_t key[] = { id, is_per_thread ? (uint32_t)sample->tid : 0 };
		uint32_t counter = intern_add(&reader->counters, key, sizeof(key));

		vector_resize(&reader->readings, reader->counters.count);

		uint64_t last = take_leaving(reader->readings.items[counter], value);

		added.weight = value - last;
		if (event >= 0 && value > last &&
		    count_sample(reader, event, added, end, sample->time, err) < 0)
			return -1;
	}
	return 0;
}

static int read_sample(struct data_reader *reader, uint16_t misc, struct cursor body,
		       struct error *err)
{
	struct perf_sample sample;

	if (!perf_sample_parse(&reader->header, body, &sample))
		return refuse_perf_data(err, "a sample does not fit its event");
	add_events(reader);

	enum walk_end end = perf_sample_stack(
		&sample, (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
		&reader->tasks, &reader->code, &reader->frames);
	struct profile_sample added = { .labels = labels_of(reader, &sample),
					.stack = add_stack(reader, end),
					.weight = sample.period };

	return sample.id_word ? count_readings(reader, &sample, added, end, err)
			      : count_sample(reader, sample.event, added, end, sample.time, err);
}

static int add_mapping(struct data_reader *reader, int32_t pid, struct code_mapping mapping,
		       uint64_t offset, uint32_t number, struct error *err)
{
	if (mapping.end <= mapping.start || offset >= FRAME_OFFSET_LIMIT)
		return 0;
	if (mapping.end - mapping.start > FRAME_OFFSET_LIMIT - offset)
		mapping.end = mapping.start + FRAME_OFFSET_LIMIT - offset;
	mapping.bias = file_frame(number, offset) - mapping.start;
	if (!number || !perf_tasks_add_mapping(&reader->tasks, pid, mapping))
		return error_set(
			err, EFBIG,
			"it has more mappings than the limit: record fewer processes, or for less time");
	return 0;
}

static bool is_anonymous(const char *path)
{
	return starts_with(path, "//anon") || starts_with(path, "/dev/zero") ||
	       starts_with(path, "/anon_hugepage") || starts_with(path, "/memfd:") ||
	       (path[0] != '/' && strcmp(path, "[vdso]") != 0);
}

static struct build_id read_file_id(struct cursor id, uint16_t misc, struct perf_code_key *key)
{
	size_t size = cursor_fixed(&id, 4) & UINT8_MAX;

	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		return build_id_from(id, size);
	cursor_skip(&id, 4);
	key->inode = cursor_fixed(&id, 8);
	key->generation = cursor_fixed(&id, 8);
	return (struct build_id){ "" };
}

static int read_mapping(struct data_reader *reader, struct perf_event_header record,
			struct cursor body, struct error *err)
{
	int mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	int32_t pid = (int32_t)cursor_fixed(&body, 8);
	uint64_t start = cursor_fixed(&body, 8), size = cursor_fixed(&body, 8);
	uint64_t offset = cursor_fixed(&body, 8);
	struct perf_code_key key = { .kind = PERF_CODE_FILE };
	struct build_id build_id = { "" };

	if (record.type == PERF_RECORD_MMAP2) {
		build_id = read_file_id(cursor_split(&body, FILE_ID_BYTES), record.misc, &key);
		cursor_skip(&body, 8); /* protection and flags */
	}

	auto_mem char *path = perf_string(body);

	if (record.misc & PERF_RECORD_MISC_MMAP_DATA || mode > PERF_RECORD_MISC_USER)
		return 0;
	if (mode == PERF_RECORD_MISC_KERNEL) {
		pid = KERNEL_PID;
		key = (struct perf_code_key){ .kind = starts_with(path, KERNEL_PATH)
							      ? PERF_CODE_KERNEL
							      : PERF_CODE_MODULE,
					      .base = start,
					      .anchor = take_leaving(offset, 0) };
	} else if (is_anonymous(path)) {
		/* A JIT maps its code piece by piece, and all the pieces have one map of names. */
		offset = start % (FRAME_OFFSET_LIMIT / 2);
		key = (struct perf_code_key){ PERF_CODE_ANONYMOUS, pid, .base = start - offset };
	}
	return add_mapping(reader, pid,
			   (struct code_mapping){ .start = start, .end = start + size }, offset,
			   perf_code_add(&reader->code, key, path, build_id.text), err);
}

static int read_kernel_function(struct data_reader *reader, struct cursor body, struct error *err)
{
	uint64_t start = cursor_fixed(&body, 8), size = cursor_fixed(&body, 4);
	bool is_unloaded = cursor_fixed(&body, 4) >> 16 & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	auto_mem char *name = perf_string(body);
	struct perf_code_key key = { PERF_CODE_KERNEL_FUNCTION, .base = start };

	return add_mapping(
		reader, KERNEL_PID, (struct code_mapping){ .start = start, .end = start + size }, 0,
		perf_code_add(&reader->code, key, is_unloaded ? "[unknown]" : name, ""), err);
}

static void read_comm(struct data_reader *reader, uint16_t misc, struct cursor body)
{
	int32_t pid = cursor_fixed(&body, 4), tid = cursor_fixed(&body, 4);
	auto_mem char *comm = perf_string(body);

	perf_tasks_set_comm(&reader->tasks, tid, comm);
	if (misc & PERF_RECORD_MISC_COMM_EXEC && pid != KERNEL_PID)
		perf_tasks_clear_map(&reader->tasks, pid);
}

static void read_fork(struct data_reader *reader, uint16_t misc, struct cursor body)
{
	int32_t pid = cursor_fixed(&body, 4), parent_pid = cursor_fixed(&body, 4);
	int32_t tid = cursor_fixed(&body, 4), parent_tid = cursor_fixed(&body, 4);

	perf_tasks_inherit_comm(&reader->tasks, tid, parent_tid);
	/* perf marks the forks that it makes up for processes that were already running. */
	if (pid != parent_pid && pid != KERNEL_PID && !(misc & PERF_RECORD_MISC_FORK_EXEC))
		perf_tasks_inherit_map(&reader->tasks, pid, parent_pid);
}

static void read_loss(struct data_reader *reader, uint32_t type, struct cursor body)
{
	int event = perf_record_event(&reader->header, body);

	add_events(reader);
	if (type == PERF_RECORD_LOST)
		event = perf_header_event_of(&reader->header, cursor_fixed(&body, 8));
	if (!reader->events.size)
		return;

	/* The events of a CPU share a buffer, so any of them may report the others' losses. */
	bool is_known = event >= 0 && reader->events.items[event].index != NO_EVENT;
	struct event_state *state = &reader->events.items[is_known ? event : 0];

	*(type == PERF_RECORD_LOST ? &state->lost_records : &state->lost_samples) +=
		cursor_fixed(&body, 8);
}

static int read_record(void *context, struct perf_event_header record, struct cursor body,
		       struct error *err)
{
	struct data_reader *reader = context;

	switch (record.type) {
	case PERF_RECORD_SAMPLE:
		return read_sample(reader, record.misc, body, err);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return read_mapping(reader, record, body, err);
	case PERF_RECORD_KSYMBOL:
		return read_kernel_function(reader, body, err);
	case PERF_RECORD_COMM:
		read_comm(reader, record.misc, body);
		return 0;
	case PERF_RECORD_FORK:
		read_fork(reader, record.misc, body);
		return 0;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		read_loss(reader, record.type, body);
		return 0;
	default:
		return 0;
	}
}

static void finish_events(struct data_reader *reader)
{
	bool counts_lost_samples = false;

	/* Since Linux 6.0 perf ends with each event's exact losses, which include the others. */
	vector_for_each(state, &reader->events)
		counts_lost_samples |= state->lost_samples > 0;
	for (size_t i = 0; i < reader->events.size; i++) {
		const struct event_state *state = &reader->events.items[i];

		if (state->index == NO_EVENT)
			continue;

		struct profile_event_info *info = &reader->samples.events.items[state->index].info;

		info->has_stacks = reader->header.events.items[i].attr.sample_type &
				   (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
		for (enum walk_end end = WALK_ROOT; end < WALK_END_COUNT; end++) {
			if (state->walk_ends[end])
				profile_builder_add_walk_end(reader->samples.builder, state->index,
							     walk_end_name(end),
							     state->walk_ends[end]);
			info->truncated += end >= WALK_FIRST_TRUNCATED ? state->walk_ends[end] : 0;
		}
		timed_samples_lose(&reader->samples, state->index,
				   counts_lost_samples ? state->lost_samples : state->lost_records);
	}
}

static struct profile *finish(struct data_reader *reader, bool source_lines)
{
	auto_mem uint32_t *frames = xcalloc(reader->words.count + 1UL, sizeof(*frames));

	finish_events(reader);
	perf_code_name(&reader->code, reader->samples.builder, source_lines,
		       (const uint64_t *)reader->words.bytes.items, reader->words.count, frames);
	prefix_tree_drop_index(&reader->stacks);
	vector_for_each(node, &reader->stacks.nodes)
		node->value = frames[node->value];
	profile_builder_adopt_stacks(reader->samples.builder, &reader->stacks);
	return timed_samples_finish(&reader->samples,
				    reader->header.has_wall_clock
					    ? reader->samples.first_ns +
						      reader->header.wall_less_clock_ns
					    : 0);
}

static int read_file(struct data_reader *reader, struct input *input, struct error *err)
{
	struct perf_header *header = &reader->header;

	if (perf_header_read(header, input->fd, err) < 0)
		return -1;
	if (!header->data_size)
		note("perf did not finish this file, so it has no build ids and may lack samples");
	return perf_records_read(input, header->data_offset,
				 header->data_size ?: RECORDS_TO_THE_END, header, read_record,
				 reader, err);
}

/* The build ids are at the end, and are needed from the first sample on. */
static int read_through_a_copy(struct data_reader *reader, struct input *input, struct error *err)
{
	auto_fclose FILE *copy = tmpfile();
	auto_input struct input copied = { 0 };
	int more = 1;

	for (; copy && more > 0; more = input_read_more(input, err))
		fwrite(input->bytes.items, 1, take_leaving(input->bytes.size, 0), copy);
	if (more < 0)
		return -1;
	if (!copy || fflush(copy) || ferror(copy) || lseek(fileno(copy), 0, SEEK_SET) < 0)
		return error_from_errno(
			err,
			"name the perf.data file itself, unpacked: a copy of it in /tmp failed");
	if (input_init(&copied, fileno(copy), err) < 0)
		return -1;
	copied.is_unlimited = true;
	return read_file(reader, &copied, err);
}

int read_perf_data(struct input *input, const struct load_options *options, struct profile **ret,
		   struct error *err)
{
	__attribute__((cleanup(data_reader_deinit))) struct data_reader reader = {
		.code = { .header = &reader.header,
			  .search = options->search,
			  .recorded_by_ns = UINT64_MAX },
		.samples.builder = profile_builder_new(),
		.words = INTERN_FIXED(uint64_t),
	};
	struct cursor start = { (uint8_t *)input->bytes.items,
				(uint8_t *)input->bytes.items + input->bytes.size, false };
	struct stat file;
	bool is_file = !fstat(input->fd, &file) && S_ISREG(file.st_mode);
	int result;

	if (is_file)
		reader.code.recorded_by_ns =
			file.st_mtim.tv_sec * NS_PER_SECOND + file.st_mtim.tv_nsec;
	input->is_unlimited = true;
	cursor_skip(&start, strlen(PERF_MAGIC));
	if (cursor_fixed(&start, 8) == PIPE_HEADER_BYTES)
		result = perf_records_read(input, PIPE_HEADER_BYTES, RECORDS_TO_THE_END,
					   &reader.header, read_record, &reader, err);
	else if (is_file && !input->gzipped)
		result = read_file(&reader, input, err);
	else
		result = read_through_a_copy(&reader, input, err);
	if (result < 0)
		return -1;
	add_events(&reader);
	if (!reader.samples.events.size)
		return refuse_perf_data(err, "it has no events");
	*ret = finish(&reader, !options->skips_source_lines);
	input_drop(input, input->bytes.size);
	return 0;
}
