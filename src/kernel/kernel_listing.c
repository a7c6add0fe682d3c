#include "kernel/kernel_listing.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* The kernel's limit on the functions of one program, and room for its hidden ones. */
#define MAX_FUNCTIONS 260

void kernel_listing_deinit(struct kernel_listing *listing)
{
	vector_for_each(code, &listing->code)
		free(code->name);
	vector_deinit(&listing->code);
}

uint64_t kernel_module_serial(const char *root, const char *name)
{
	auto_mem char *directory =
		xasprintf("%s/sys/module/%.*s", root, (int)strlen(name) - 2, name + 1);
	struct stat status;

	return stat(directory, &status) == 0 ? status.st_ino : 0;
}

uint32_t kernel_next_program(uint32_t id)
{
	return bpf_prog_get_next_id(id, &id) == 0 ? id : 0;
}

/* "xfs 1953792 1 - Live 0xffffffffc0a00000 (E)" */
static void add_module(struct kernel_listing *listing, const char *root, const char *line)
{
	struct loaded_code module = { .is_module = true };
	char name[64];

	if (sscanf(line, "%63s %" SCNu64 " %*s %*s Live %" SCNx64, name, &module.size,
		   &module.start) != 3 ||
	    !module.start)
		return;
	module.name = xasprintf("[%s]", name);
	module.serial = kernel_module_serial(root, module.name);
	vector_push(&listing->code, module);
}

void kernel_listing_add_modules(struct kernel_listing *listing, const char *root)
{
	auto_mem char *path = xasprintf("%s/proc/modules", root);
	auto_fclose FILE *stream = fopen(path, "re");
	auto_mem char *line = NULL;
	size_t capacity = 0;

	while (stream && getline(&line, &capacity, stream) > 0)
		add_module(listing, root, line);
}

struct program_functions {
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	uint64_t tags[MAX_FUNCTIONS];
	struct bpf_func_info types[MAX_FUNCTIONS];
};

/* The program's own name is cut to 15 bytes, and its other functions have names only in BTF. */
static const char *function_name(const struct btf *btf, uint32_t type_id, const char *otherwise)
{
	const struct btf_type *type = btf && type_id ? btf__type_by_id(btf, type_id) : NULL;

	return type ? btf__name_by_offset(btf, type->name_off) : otherwise;
}

static void query_program(struct kernel_listing *listing, uint32_t id)
{
	auto_close int fd = bpf_prog_get_fd_by_id(id);
	struct program_functions functions = { 0 };
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_FUNCTIONS,
		.jited_ksyms = (uintptr_t)functions.starts,
		.nr_jited_func_lens = MAX_FUNCTIONS,
		.jited_func_lens = (uintptr_t)functions.sizes,
		.nr_prog_tags = MAX_FUNCTIONS,
		.prog_tags = (uintptr_t)functions.tags,
		.nr_func_info = MAX_FUNCTIONS,
		.func_info_rec_size = sizeof(functions.types[0]),
		.func_info = (uintptr_t)functions.types,
	};
	uint32_t info_size = sizeof(info);

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &info_size) < 0)
		return;
	/* The first function goes by the tag of the whole program. */
	memcpy(&functions.tags[0], info.tag, sizeof(info.tag));

	struct btf *btf = info.btf_id ? btf__load_from_kernel_by_id(info.btf_id) : NULL;

	for (size_t i = 0; i < MIN(info.nr_jited_ksyms, MAX_FUNCTIONS); i++) {
		const char *name = function_name(btf, functions.types[i].type_id, info.name);

		if (!functions.starts[i] || !functions.sizes[i])
			continue;
		/* As kallsyms and perf spell it. */
		vector_push(&listing->code,
			    (struct loaded_code){ .start = functions.starts[i],
						  .size = functions.sizes[i],
						  .serial = id,
						  .name = xasprintf("bpf_prog_%016" PRIx64 "%s%s",
								    be64toh(functions.tags[i]),
								    name[0] ? "_" : "", name) });
	}
	btf__free(btf);
}

void bpf_programs_deinit(struct bpf_programs *programs)
{
	vector_deinit(&programs->ids);
	kernel_listing_deinit(&programs->known);
}

static void add_copy(struct kernel_listing *listing, struct loaded_code code)
{
	code.name = xstrdup(code.name);
	vector_push(&listing->code, code);
}

void kernel_listing_add_programs(struct kernel_listing *listing, struct bpf_programs *programs)
{
	const struct loaded_code *known = programs->known.code.items;
	struct bpf_programs now = { 0 };
	size_t next_id = 0, next_known = 0;

	for (uint32_t id = 0; (id = kernel_next_program(id));) {
		vector_push(&now.ids, id);
		while (next_id < programs->ids.size && programs->ids.items[next_id] < id)
			next_id++;
		if (next_id == programs->ids.size || programs->ids.items[next_id] != id)
			query_program(&now.known, id);
		for (; next_known < programs->known.code.size && known[next_known].serial <= id;
		     next_known++) {
			if (known[next_known].serial == id)
				add_copy(&now.known, known[next_known]);
		}
	}
	bpf_programs_deinit(programs);
	*programs = now;
	vector_for_each(code, &programs->known.code)
		add_copy(listing, *code);
}
