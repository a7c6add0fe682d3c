/* Guessing which walkers a program needs. A wrong guess costs time, or a few samples' frames. */
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/text.h"
#include "elf/held_file.h"
#include "runtime/exports.h"

#define SHEBANG_BYTES 256
#define MAX_SHEBANG_DEPTH 4
#define MAX_DYNAMIC_BYTES 4096
/* The kernel takes about a microsecond for each line. */
#define MAX_MAPS_LINES 600

static uint32_t expected_by_name(const char *path)
{
	uint32_t mask = 0;

	for (enum runtime_kind kind = RUNTIME_NONE + 1; kind < RUNTIME_KINDS; kind++)
		mask |= !fnmatch(runtime_list[kind]->file_names, basename(path), FNM_EXTMATCH)
			<< kind;
	return mask;
}

static uint32_t expected_of_binary(const struct elf_file *elf)
{
	const Elf64_Shdr *dynamic = elf_file_section_of_type(elf, SHT_DYNAMIC);
	const Elf64_Shdr *names = dynamic ? elf_file_section_at(elf, dynamic->sh_link) : NULL;
	auto_mem Elf64_Dyn *entries = elf_file_load_section(elf, dynamic, MAX_DYNAMIC_BYTES);
	enum runtime_kind kind = runtime_of_file(elf);
	uint32_t mask = kind ? 1U << kind : 0;

	for (size_t i = 0; names && entries && i < dynamic->sh_size / sizeof(*entries); i++) {
		char name[64] = "";

		if (entries[i].d_tag == DT_NEEDED &&
		    elf_file_read(elf, names->sh_offset + entries[i].d_un.d_val, name,
				  sizeof(name) - 1))
			mask |= expected_by_name(name);
	}
	return mask;
}

static uint32_t expected_of_program(const char *path, int depth)
{
	auto_close int fd = open_regular_link(path);
	auto_free(elf_file) struct elf_file *elf = fd < 0 ? NULL : elf_file_new(fd);
	uint32_t mask = expected_by_name(path);
	char line[SHEBANG_BYTES] = "", *rest;

	if (elf)
		return mask | (elf->is_64_bit ? expected_of_binary(elf) : 0);
	if (!depth || pread(fd, line, sizeof(line) - 1, 0) < 0 || !starts_with(line, "#!"))
		return mask;
	line[strcspn(line, "\n")] = '\0';

	const char *word = strtok_r(line + 2, BLANKS, &rest);

	if (word)
		mask |= expected_of_program(word, depth - 1);
	/* As in "#!/usr/bin/env -S python3 -u". */
	while (word && (word = strtok_r(NULL, BLANKS, &rest)))
		mask |= expected_by_name(word);
	return mask;
}

static uint32_t expected_of_process(pid_t pid)
{
	auto_mem char *program = xasprintf("/proc/%d/exe", pid);
	auto_mem char *maps_path = xasprintf("/proc/%d/maps", pid);
	auto_fclose FILE *maps = fopen(maps_path, "re");
	uint32_t mask = expected_of_program(program, 0);
	char line[PATH_MAX];

	for (int i = 0; maps && !mask && i < MAX_MAPS_LINES && fgets(line, sizeof(line), maps);
	     i++) {
		line[strcspn(line, "\n")] = '\0';
		if (strstr(line, " r-xp "))
			mask |= expected_by_name(line);
	}
	return mask;
}

uint32_t runtimes_expected(const char *program_path, pid_t pid)
{
	return (program_path ? expected_of_program(program_path, MAX_SHEBANG_DEPTH) : 0) |
	       (pid ? expected_of_process(pid) : 0);
}
