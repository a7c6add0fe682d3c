/*
 * Prints what src/symbol and src/kernel know.
 *
 *   symbols FILE [ROOT]   each run of offsets with one name: FROM TO START NAME. With a ROOT, FILE
 *                         is a path inside it. FILE may be [vdso].
 *   symbols --lines FILE  for each line of offsets in the input, one lookup. For each offset, its
 *                         FUNCTION<tab>FILE:LINE from the innermost, joined by tabs
 *   symbols --cost FILE   the milliseconds that opening takes, and the bytes kept
 *   symbols --windows FILE...  the milliseconds of each of several lookups, of a few new offsets in
 *                         every file and then of the same again, and how many had lines
 *   symbols --demangle    each line of the input, demangled if it can be
 *   symbols --kernel      for each address in the input: OBJECT FUNCTION
 *   symbols --kallsyms    the same, without asking the kernel for single names
 *   symbols --bpf         loads a program; prints its tag, then the name of its code
 */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "kernel/kernel_code.h"
#include "kernel/kernel_listing.h"
#include "sandbox/sandbox.h"
#include "symbol/binary.h"
#include "symbol/demangle.h"

#define MAX_SCANNED_BYTES (8 << 20)

static struct binary *open_binary(const char *path, const char *root)
{
	if (strcmp(path, "[vdso]") == 0)
		return binary_open_vdso();

	auto_mem char *our_path = xasprintf("%s%s", root ?: "", path);
	auto_close int root_fd = root ? open(root, O_PATH) : -1;
	int fd = open(our_path, O_RDONLY);

	return fd < 0 ? NULL : binary_open(fd, &(struct binary_origin){ path, root_fd });
}

static int print_symbols(const char *path, const char *root)
{
	auto_free(binary) struct binary *binary = open_binary(path, root);
	struct symbol current = { 0 };
	struct stat status;
	uint64_t from = 0;

	if (!binary || fstat(binary_fd(binary), &status) < 0)
		return 1;
	printf("id=%s debug=%d bytes=%zu\n", binary_build_id(binary), binary_debug_fd(binary) >= 0,
	       binary_bytes(binary));
	for (off_t offset = 0; offset <= MIN(status.st_size, MAX_SCANNED_BYTES); offset++) {
		struct symbol symbol = { 0 };

		binary_find_symbol(binary, offset, &symbol);
		if (symbol.name == current.name && symbol.start == current.start)
			continue;
		if (current.name)
			printf("%" PRIx64 " %jx %" PRIx64 " %.4096s\n", from, (intmax_t)offset,
			       current.start, current.name);
		current = symbol;
		from = offset;
	}
	return 0;
}

static void print_source(struct binary *binary, uint64_t offset)
{
	struct source_line line = { .file = "" };
	struct symbol symbol = { .name = "-" };

	for (size_t depth = 0; binary_source_line(binary, offset, depth, &line) && line.inlined;
	     depth++)
		printf("%s\t%s:%u\t", binary_demangle(binary, line.inlined), line.file, line.line);
	binary_find_symbol(binary, offset, &symbol);
	printf("%s\t%s:%u\n", binary_demangle(binary, symbol.name), line.file, line.line);
}

static int print_lines(const char *path)
{
	auto_free(binary) struct binary *binary = open_binary(path, NULL);
	struct binary_lookup lookup = { .source_lines = true,
					.debuginfod = &(struct debuginfod){ 0 } };
	auto_mem char *line = NULL;
	size_t capacity = 0;

	while (binary && getline(&line, &capacity, stdin) > 0) {
		auto_vector offset_list offsets = { 0 };

		for (char *word = strtok(line, " \n"); word; word = strtok(NULL, " \n"))
			vector_push(&offsets, strtoull(word, NULL, 16));
		binary_look_up(binary, offsets.items, offsets.size, &lookup);
		vector_for_each(offset, &offsets)
			print_source(binary, *offset);
		fflush(stdout);
	}
	return !binary;
}

static int print_cost(const char *path)
{
	uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	auto_free(binary) struct binary *binary = open_binary(path, NULL);

	if (!binary)
		return 1;
	printf("%.1f %zu\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / NS_PER_MS,
	       binary_bytes(binary));
	return 0;
}

static void look_up_window(struct binary **binaries, int count, uint64_t window)
{
	const struct binary_lookup lookup = { .source_lines = true };
	uint64_t start_ns = monotonic_ns();
	struct source_line line;
	int with_lines = 0;

	for (int i = 0; i < count; i++) {
		const struct elf_file *elf = binary_object(binaries[i])->elf;
		const Elf64_Shdr *text = elf ? elf_file_section_named(elf, ".text") : NULL;
		uint64_t offset = text ? text->sh_offset + text->sh_size - 2 - 2 * window : 0;

		binary_look_up(binaries[i], (uint64_t[]){ offset, offset + 1 }, 2, &lookup);
		with_lines += binary_source_line(binaries[i], offset, 0, &line);
	}
	printf("%.1f %d\n", (double)(monotonic_ns() - start_ns) / NS_PER_MS, with_lines);
}

static int print_windows(char **paths, int count)
{
	auto_mem struct binary **binaries = xcalloc(count, sizeof(void *));
	int opened = 0;

	while (opened < count && (binaries[opened] = open_binary(paths[opened], NULL)))
		opened++;
	for (int window = 0; opened == count && window < 4; window++)
		look_up_window(binaries, count, window % 2);
	for (int i = 0; i < opened; i++)
		binary_free(binaries[i]);
	return opened < count;
}

static int print_demangled(void)
{
	auto_vector VECTOR(char *) names = { 0 };
	struct demangler demangler = { 0 };
	auto_mem char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, stdin) > 0)
		vector_push(&names, xstrndup(line, strcspn(line, "\n")));
	demangler_prepare(&demangler, (const char **)names.items, names.size);
	vector_for_each(name, &names) {
		puts(demangler_name(&demangler, *name));
		free(*name);
	}
	demangler_deinit(&demangler);
	return 0;
}

static int print_kernel_names(bool asks_kernel)
{
	auto_free(kernel_code) struct kernel_code *code =
		kernel_code_new_from(&(struct kernel_source){ "", kernel_listing_add_programs,
							      kernel_next_program, asks_kernel });
	uint64_t address;

	kernel_code_refresh(code);
	while (scanf("%" SCNx64, &address) == 1) {
		struct kernel_name name =
			kernel_code_name(code, kernel_code_owner(code, address), address);

		printf("%s %s\n", name.object, name.function ?: "-");
	}
	return 0;
}

static int print_program_name(void)
{
	const struct bpf_insn two_functions[] = {
		{ .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	auto_free(kernel_code) struct kernel_code *code = kernel_code_new();
	auto_close int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "never_attached", "GPL",
					  two_functions, ARRAY_SIZE(two_functions), NULL);
	uint64_t address = 0;
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&address };
	uint32_t size = sizeof(info);

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size) < 0)
		return 1;
	kernel_code_refresh(code);
	kernel_code_refresh(code);

	uint32_t owner = kernel_code_owner(code, address);

	close(take_fd(fd));
	kernel_code_refresh(code);

	struct kernel_name name = kernel_code_name(code, owner, address);

	for (size_t i = 0; i < sizeof(info.tag); i++)
		printf("%02x", info.tag[i]);
	printf(" %s %s\n", name.object, name.function ?: "-");
	return 0;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	sandbox_start();
	if (strcmp(argv[1], "--windows") == 0)
		return print_windows(argv + 2, argc - 2);
	if (strcmp(argv[1], "--demangle") == 0)
		return print_demangled();
	if (strcmp(argv[1], "--kernel") == 0 || strcmp(argv[1], "--kallsyms") == 0)
		return print_kernel_names(strcmp(argv[1], "--kernel") == 0);
	if (strcmp(argv[1], "--bpf") == 0)
		return print_program_name();
	if (strcmp(argv[1], "--lines") == 0)
		return argc == 3 ? print_lines(argv[2]) : 2;
	if (strcmp(argv[1], "--cost") == 0)
		return argc == 3 ? print_cost(argv[2]) : 2;
	return print_symbols(argv[1], argv[2]);
}
