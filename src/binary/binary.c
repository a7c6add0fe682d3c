#include "binary/binary.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "binary/debug_file.h"
#include "binary/elf_symbols.h"
#include "binary/plt.h"

struct binary {
	struct held_file file, debug_file;
	struct symbol_table symbols;
	char build_id[BUILD_ID_TEXT_SIZE];
};

static void add_borrowed_symbols(struct symbol_list *list, const struct elf_file *elf, int debug_fd)
{
	auto_free(elf_file) struct elf_file *debug = debug_fd >= 0 ? elf_file_new(debug_fd) : NULL;

	if (debug)
		elf_symbols_add_borrowed(list, elf, debug);
}

static void add_stripped_symbols(struct binary *binary, struct symbol_list *list,
				 const struct elf_file *elf)
{
	size_t own_count = list->symbols.size;

	add_borrowed_symbols(list, elf, binary->debug_file.fd);
	if (!held_file_unchanged(&binary->debug_file)) {
		held_file_close(&binary->debug_file);
		list->symbols.size = own_count;
	}
	if (list->symbols.size == own_count) {
		auto_close int embedded = debug_file_unpack_embedded(elf);

		add_borrowed_symbols(list, elf, embedded);
	}
}

static bool is_unstripped(const struct elf_file *elf)
{
	return elf_file_section_of_type(elf, SHT_SYMTAB) &&
	       elf_file_section_named(elf, ".debug_info");
}

struct binary *binary_open(int fd, const struct binary_origin *origin)
{
	struct binary *binary = xcalloc(1, sizeof(*binary));

	binary->file = held_file_from(fd);
	binary->debug_file = NO_HELD_FILE;

	auto_free(elf_file) struct elf_file *elf = elf_file_new(fd);
	auto_symbol_list struct symbol_list list = { 0 };

	if (!elf)
		return binary;
	elf_file_build_id(elf, binary->build_id);
	elf_symbols_add_own(&list, elf);
	if (!is_unstripped(elf)) {
		binary->debug_file = debug_file_find(elf, origin);
		add_stripped_symbols(binary, &list, elf);
	}
	plt_add_stubs(&list, elf);
	if (held_file_unchanged(&binary->file))
		binary->symbols = symbol_table_build(&list);
	else
		binary->build_id[0] = '\0';
	return binary;
}

struct binary *binary_open_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!image)
		return NULL;

	/* The kernel maps the whole file, and the section headers are its last part. */
	ssize_t size = image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr);
	auto_close int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0 || write(fd, image, size) != size)
		return NULL;
	return binary_open(take_fd(fd), &(struct binary_origin){ .path = "[vdso]", .root_fd = -1 });
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	held_file_close(&binary->file);
	held_file_close(&binary->debug_file);
	symbol_table_deinit(&binary->symbols);
	free(binary);
}

const char *binary_build_id(const struct binary *binary)
{
	return binary->build_id;
}

bool binary_find_symbol(const struct binary *binary, uint64_t offset, struct symbol *symbol)
{
	return symbol_table_find(&binary->symbols, offset, symbol);
}

int binary_fd(const struct binary *binary)
{
	return binary->file.fd;
}

int binary_debug_fd(const struct binary *binary)
{
	return binary->debug_file.fd;
}

bool binary_unchanged(const struct binary *binary)
{
	return held_file_unchanged(&binary->file) && held_file_unchanged(&binary->debug_file);
}

size_t binary_bytes(const struct binary *binary)
{
	return sizeof(*binary) + symbol_table_bytes(&binary->symbols);
}
