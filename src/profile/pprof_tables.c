#include "profile/pprof_tables.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/pprof_notes.h"
#include "profile/readers.h"

int pprof_string(struct pprof_tables *tables, int64_t index, const char **ret, struct error *err)
{
	if ((uint64_t)index >= tables->file->n_string_table)
		return refuse_corrupt(err, "string %" PRId64 " is used, and there are only %zu",
				      index, tables->file->n_string_table);
	*ret = tables->file->string_table[index];
	tables->text_budget -= strlen(*ret);
	if (tables->text_budget < 0)
		return error_set(
			err, EFBIG,
			"it repeats long names more often than the limit for a file of its size");
	return 0;
}

static void id_table_init(struct id_table *table, size_t count)
{
	*table =
		(struct id_table){ INTERN_FIXED(uint64_t), true, xcalloc(count, sizeof(uint32_t)) };
}

static int id_table_add(struct id_table *table, const char *what, uint64_t id, struct error *err)
{
	uint32_t position = table->ids.count;

	if (!id || intern_add(&table->ids, &id, sizeof(id)) != position)
		return refuse_corrupt(err, "the %s id %" PRIu64 " is zero or not unique", what, id);
	table->in_order &= id == position + 1ULL;
	return 0;
}

static inline int id_table_find(const struct id_table *table, const char *what, uint64_t id,
				uint32_t *position, struct error *err)
{
	*position = id - 1;
	if (table->in_order ? id - 1 < table->ids.count
			    : intern_find(&table->ids, &id, sizeof(id), position))
		return 0;
	return refuse_corrupt(err, "%s %" PRIu64 " is used and not defined", what, id);
}

static int build_mapping(struct pprof_tables *tables, uint32_t position, struct error *err)
{
	const Pprof__Mapping *message = tables->file->mapping[position];
	struct profile_mapping mapping = { 0 };

	if (pprof_string(tables, message->filename, &mapping.path, err) < 0 ||
	    pprof_string(tables, message->build_id, &mapping.build_id, err) < 0)
		return -1;
	if (starts_with(mapping.path, "[kernel") ||
	    ((message->memory_start | message->file_offset) >> 63 &&
	     strcmp(mapping.path, "[vsyscall]")))
		mapping.kind = CODE_KERNEL;
	if (!tables->notes && mapping.kind == CODE_USER &&
	    message->memory_limit > message->memory_start)
		mapping.code = (struct code_segment){ message->file_offset,
						      message->memory_limit - message->memory_start,
						      NO_LINK_ADDRESS };
	notes_describe_mapping(tables->notes, message->memory_start, &mapping);
	tables->mappings.built[position] = 1 + profile_builder_mapping(tables->builder, &mapping);
	return 0;
}

static int build_function(struct pprof_tables *tables, uint32_t position, bool even_a_loss,
			  struct error *err)
{
	const Pprof__Function *message = tables->file->function[position];
	struct profile_function function = {
		.start_line = (uint64_t)message->start_line <= UINT32_MAX ? message->start_line : 0
	};

	if (pprof_string(tables, message->name, &function.name, err) < 0 ||
	    pprof_string(tables, message->system_name, &function.raw_name, err) < 0 ||
	    pprof_string(tables, message->filename, &function.file, err) < 0)
		return -1;
	if (even_a_loss || !starts_with(function.name, LOST_PREFIX))
		tables->functions.built[position] =
			1 + profile_builder_function(tables->builder, &function);
	return 0;
}

static int read_lines(struct pprof_tables *tables, const Pprof__Location *location,
		      struct profile_line *lines, struct error *err)
{
	for (size_t i = 0; i < location->n_line; i++) {
		const Pprof__Line *line = location->line[i];
		uint32_t position;

		if (id_table_find(&tables->functions, "function", line->function_id, &position,
				  err) < 0 ||
		    (!tables->functions.built[position] &&
		     build_function(tables, position, true, err) < 0))
			return -1;
		lines[i].function = tables->functions.built[position] - 1;
		lines[i].line = (uint64_t)line->line <= UINT32_MAX ? line->line : 0;
		lines[i].discriminator = line->discriminator;
	}
	return 0;
}

/* Code that its profiler left unnamed is called what ours would be. */
static int name_by_place(struct pprof_tables *tables, int64_t filename, uint64_t address,
			 struct profile_line *line, struct error *err)
{
	const char *path;

	if (pprof_string(tables, filename, &path, err) < 0)
		return -1;

	auto_mem char *name =
		xasprintf("[%s+%#" PRIx64 "]", *path ? basename(path) : "unknown", address);

	line->function = profile_builder_function(
		tables->builder, &(struct profile_function){ .name = name, .raw_name = name });
	return 0;
}

static int build_frame(struct pprof_tables *tables, uint32_t position, struct error *err)
{
	const Pprof__Location *location = tables->file->location[position];
	auto_mem struct profile_line *lines = xcalloc(location->n_line ?: 1, sizeof(*lines));
	struct profile_frame frame = { .address = location->address,
				       .line_count = location->n_line ?: 1,
				       .lines = lines };
	int64_t filename = 0;
	uint32_t at;

	if (location->mapping_id) {
		if (id_table_find(&tables->mappings, "mapping", location->mapping_id, &at, err) < 0)
			return -1;

		const Pprof__Mapping *mapping = tables->file->mapping[at];

		frame.mapping = tables->mappings.built[at] - 1;
		frame.address += mapping->file_offset - mapping->memory_start;
		filename = mapping->filename;
	} else {
		frame.mapping =
			profile_builder_mapping(tables->builder, &(struct profile_mapping){ 0 });
	}
	if (location->n_line ? read_lines(tables, location, lines, err)
			     : name_by_place(tables, filename, frame.address, lines, err))
		return -1;
	tables->locations.built[position] = 1 + profile_builder_frame(tables->builder, &frame);
	return 0;
}

/*
 * Building in the file's order gives our own profiles their indexes back. What may only stand for
 * lost samples waits until a real stack needs it.
 */
int pprof_tables_read(struct pprof_tables *tables, struct error *err)
{
	const Pprof__Profile *file = tables->file;

	id_table_init(&tables->mappings, file->n_mapping);
	id_table_init(&tables->functions, file->n_function);
	id_table_init(&tables->locations, file->n_location);
	for (size_t i = 0; i < file->n_mapping; i++) {
		if (id_table_add(&tables->mappings, "mapping", file->mapping[i]->id, err) < 0 ||
		    build_mapping(tables, i, err) < 0)
			return -1;
	}
	for (size_t i = 0; i < file->n_function; i++) {
		if (id_table_add(&tables->functions, "function", file->function[i]->id, err) < 0 ||
		    build_function(tables, i, false, err) < 0)
			return -1;
	}
	for (size_t i = 0; i < file->n_location; i++) {
		if (id_table_add(&tables->locations, "location", file->location[i]->id, err) < 0 ||
		    (file->location[i]->mapping_id && build_frame(tables, i, err) < 0))
			return -1;
	}
	return 0;
}

static void id_table_deinit(struct id_table *table)
{
	intern_deinit(&table->ids);
	free(table->built);
}

void pprof_tables_deinit(struct pprof_tables *tables)
{
	id_table_deinit(&tables->mappings);
	id_table_deinit(&tables->functions);
	id_table_deinit(&tables->locations);
}

int pprof_stack(struct pprof_tables *tables, const Pprof__Sample *sample, uint32_t *frames,
		struct error *err)
{
	size_t depth = 0;

	for (size_t i = 0; i < sample->n_location_id; i++) {
		uint32_t position;

		if (id_table_find(&tables->locations, "location", sample->location_id[i], &position,
				  err) < 0 ||
		    (!tables->locations.built[position] && build_frame(tables, position, err) < 0))
			return -1;
		frames[i] = tables->locations.built[position] - 1;
		depth += tables->file->location[position]->n_line ?: 1;
	}
	if (depth > MAX_SAVED_DEPTH)
		return error_set(err, EFBIG, "a stack has more than the limit of %d frames",
				 MAX_SAVED_DEPTH);
	return 0;
}
