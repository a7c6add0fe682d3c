#include "published/inspect.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "published/go_labels.h"
#include "published/tls.h"

#define MAX_MAPPINGS 200000
#define MAX_LIBRARIES 2048

struct code_range {
	uint64_t start, end, offset;
};

struct mappings {
	uint64_t context_address;
	bool is_musl;
	VECTOR(struct code_range) code;
};

static int open_of_process(pid_t pid, const char *name)
{
	auto_mem char *path = xasprintf("/proc/%d/%s", pid, name);
	struct stat status;

	/* A device can be mapped too, and opening one has effects. */
	return !stat(path, &status) && S_ISREG(status.st_mode)
		       ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
		       : -1;
}

void inspect_program(pid_t pid, struct inspection_state *state)
{
	auto_close int fd = open_of_process(pid, "exe");
	auto_free(elf_file) struct elf_file *elf = fd < 0 ? NULL : elf_file_new(fd);

	state->go_minor = elf ? go_minor_version(elf) : 0;
	state->source.go = go_label_layout(state->go_minor);
}

static void read_mappings(pid_t pid, struct mappings *mappings)
{
	auto_mem char *path = xasprintf("/proc/%d/maps", pid), *line = NULL;
	auto_fclose FILE *file = fopen(path, "re");
	size_t size = 0;

	for (int count = 0; file && count < MAX_MAPPINGS && getline(&line, &size, file) > 0;
	     count++) {
		const char *name = strpbrk(line, "/[") ?: "";
		char *rest;
		struct code_range range = { .start = strtoull(line, &rest, 16) };

		if (is_process_context_mapping(name))
			mappings->context_address = range.start;
		if (*name != '/' || mappings->code.size == MAX_LIBRARIES)
			continue;
		/* START-END rwxp OFFSET */
		range.end = strtoull(rest + 1, &rest, 16);
		range.offset = strtoull(rest + strlen(" rwxp"), NULL, 16);
		/* Outside Alpine the loader is a link to libc.so, which glibc never maps. */
		mappings->is_musl |= strstr(name, "/ld-musl-") || strstr(name, "/libc.so\n");
		if (rest[strlen(" rw")] == 'x')
			vector_push(&mappings->code, range);
	}
}

static struct tls_place find_in_program(pid_t pid)
{
	auto_close int fd = open_of_process(pid, "exe");
	auto_free(elf_file) struct elf_file *elf = fd < 0 ? NULL : elf_file_new(fd);

	return elf ? tls_in_program(elf, THREAD_CONTEXT_SYMBOL) : (struct tls_place){ 0 };
}

static struct tls_place find_thread_context(pid_t pid, int memory_fd,
					    const struct mappings *mappings)
{
	struct tls_place place = find_in_program(pid);

	for (size_t i = 0; i < mappings->code.size && !place.is_known; i++) {
		const struct code_range *range = &mappings->code.items[i];
		auto_mem char *name =
			xasprintf("map_files/%" PRIx64 "-%" PRIx64, range->start, range->end);
		auto_close int fd = open_of_process(pid, name);
		auto_free(elf_file) struct elf_file *elf = fd < 0 ? NULL : elf_file_new(fd);

		if (elf)
			place = tls_in_library(
				&(struct loaded_library){ elf, range->start - range->offset,
							  memory_fd, mappings->is_musl },
				THREAD_CONTEXT_SYMBOL);
	}
	return place;
}

static bool lacks_place(const struct inspection_state *state)
{
	return state->has_threads && !state->source.thread_context.is_known;
}

struct process_context *inspect_contexts(pid_t pid, struct inspection_state *state, bool searches)
{
	struct process_context *context = NULL;
	struct mappings mappings = { 0 };

	if (searches) {
		read_mappings(pid, &mappings);
		state->context_address = mappings.context_address;
	}

	auto_close int memory_fd = state->context_address ? open_of_process(pid, "mem") : -1;

	if (memory_fd >= 0)
		context =
			process_context_read(memory_fd, state->context_address, state->context_ns);
	if (context) {
		state->context_ns = context->published_ns;
		state->has_threads = context->has_threads;
		state->source.has_process_context = true;
	}
	if (lacks_place(state) && (searches || context)) {
		if (!searches)
			read_mappings(pid, &mappings);
		state->source.thread_context = find_thread_context(pid, memory_fd, &mappings);
	}
	vector_deinit(&mappings.code);
	return context;
}
