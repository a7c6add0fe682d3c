#include "perf/perf_map.h"

#include "base/alloc.h"
#include "elf/elf_file.h"
#include "elf/held_file.h"
#include "runtime/perf_map/jit_parse.h"

/* Nothing says when a line was written, so an address that two lines name has no name. */
#define ANY_TIME ((struct time_span){ 0, UINT64_MAX })

static void read_map(struct jit_table *table, pid_t pid)
{
	auto_mem char *path = xasprintf("/tmp/perf-%d.map", pid);
	auto_close int fd = open_recorded_path(path);
	struct elf_file file = { .fd = fd, .size = fd < 0 ? 0 : held_file_from(fd).size };
	auto_mem char *text = file.size ? elf_file_load(&file, 0, file.size) : NULL;

	if (text)
		jit_parse_map(&(struct jit_piece){ .bytes = text,
						   .size = file.size,
						   .starts_file = true,
						   .ends_file = true,
						   .written = ANY_TIME },
			      table);
}

void perf_map_name(struct profile_builder *builder, pid_t pid, bool may_be_read,
		   const uint64_t *addresses, size_t count, uint32_t *frames)
{
	struct jit_table table = { 0 };

	if (may_be_read)
		read_map(&table, pid);
	for (size_t i = 0; i < count; i++) {
		struct jit_answer answer = jit_table_find(&table, addresses[i], ANY_TIME);
		bool is_named = answer.verdict == JIT_NAMED;

		frames[i] = profile_builder_plain_frame(
			builder,
			&(struct profile_mapping){ .path = is_named ? "[jit]" : "[anon]",
						   .kind = CODE_JIT },
			addresses[i], is_named ? answer.name : NULL);
	}
	jit_table_deinit(&table);
}
