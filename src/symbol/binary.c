#include "symbol/binary.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"
#include "elf/debug_file.h"
#include "elf/elf_symbols.h"
#include "elf/go_binary.h"
#include "elf/plt.h"
#include "symbol/demangle.h"
#include "symbol/source_lines.h"

/* Past this, what earlier lookups found is forgotten before more is added. */
#define MAX_REMEMBERED_BYTES (8u << 20)
#define MAX_LOOKUP_NS (60 * NS_PER_SECOND)

struct binary {
	char *path;
	struct held_file file;
	/* A rejected debug file stays open, as the unwinder may have borrowed it. */
	struct debug_file local, downloaded;
	struct held_file shared_dwarf;
	struct symbol_table symbols;
	char build_id[BUILD_ID_TEXT_SIZE];

	int dwarf_fd; /* of the files above, the verified one that has DWARF; else -1 */
	bool is_go, is_vdso;
	bool awaits_checksum, asked_debuginfod, lines_failed;
	struct source_lines lines;
	struct demangler demangler;
};

static void add_borrowed_symbols(struct symbol_list *list, const struct elf_file *elf, int debug_fd)
{
	auto_free(elf_file) struct elf_file *debug = debug_fd >= 0 ? elf_file_new(debug_fd) : NULL;

	if (debug)
		elf_symbols_add_borrowed(list, elf, debug);
}

static void add_stripped_symbols(struct symbol_list *list, const struct elf_file *elf,
				 const struct held_file *debug)
{
	size_t own_count = list->symbols.size;

	add_borrowed_symbols(list, elf, debug->fd);
	if (!held_file_unchanged(debug))
		list->symbols.size = own_count;
	if (list->symbols.size == own_count) {
		auto_close int embedded = debug_file_unpack_embedded(elf);

		add_borrowed_symbols(list, elf, embedded);
	}
	if (list->symbols.size == own_count && !elf_file_section_of_type(elf, SHT_SYMTAB))
		go_binary_add_symbols(list, elf);
}

static bool has_dwarf(const struct elf_file *elf)
{
	const Elf64_Shdr *section = elf_file_section_named(elf, ".debug_info")
					    ?: elf_file_section_named(elf, ".zdebug_info");

	return section && section->sh_type != SHT_NOBITS;
}

static bool is_unstripped(const struct elf_file *elf)
{
	return elf_file_section_of_type(elf, SHT_SYMTAB) && has_dwarf(elf);
}

/* Keeps the symbols that it had if the file has changed. */
static bool read_symbols(struct binary *binary, const struct elf_file *elf,
			 const struct held_file *debug)
{
	auto_symbol_list struct symbol_list list = { 0 };

	elf_symbols_add_own(&list, elf);
	if (!is_unstripped(elf))
		add_stripped_symbols(&list, elf, debug);
	plt_add_stubs(&list, elf);
	if (!held_file_unchanged(&binary->file))
		return false;
	symbol_table_deinit(&binary->symbols);
	binary->symbols = symbol_table_build(&list);
	return true;
}

/* dwz's file is looked for even for a debug file that is not verified, while the root is open. */
static void consider_dwarf(struct binary *binary, int fd, bool verified,
			   const struct binary_origin *origin, struct debuginfod *debuginfod)
{
	auto_free(elf_file) struct elf_file *elf = fd >= 0 ? elf_file_new(fd) : NULL;

	if (!elf || !has_dwarf(elf) || (binary->dwarf_fd >= 0 && binary->dwarf_fd != fd))
		return;
	if (verified)
		binary->dwarf_fd = fd;
	if (binary->shared_dwarf.fd < 0)
		binary->shared_dwarf = debug_file_find_shared(elf, origin, debuginfod);
}

struct binary *binary_open(int fd, const struct binary_origin *origin)
{
	struct binary *binary = xmalloc(sizeof(*binary));

	*binary = (struct binary){ .path = xstrdup(origin->path ?: ""),
				   .file = held_file_from(fd),
				   .local = NO_DEBUG_FILE,
				   .downloaded = NO_DEBUG_FILE,
				   .shared_dwarf = NO_HELD_FILE,
				   .dwarf_fd = -1 };

	auto_free(elf_file) struct elf_file *elf = elf_file_new(fd);

	if (!elf)
		return binary;
	elf_file_build_id(elf, binary->build_id);
	binary->is_go = go_binary_is_go(elf);
	if (!is_unstripped(elf))
		binary->local = debug_file_find(elf, origin);

	bool verified = debug_file_is_verified(&binary->local, false);

	binary->awaits_checksum = !verified && binary->local.file.fd >= 0;
	consider_dwarf(binary, fd, true, origin, NULL);
	consider_dwarf(binary, binary->local.file.fd, verified, origin, NULL);
	if (!read_symbols(binary, elf, verified ? &binary->local.file : &NO_HELD_FILE))
		binary->build_id[0] = '\0';
	return binary;
}

static void use_debug_file(struct binary *binary, const struct held_file *debug)
{
	auto_free(elf_file) struct elf_file *elf = elf_file_new(binary->file.fd);

	if (!elf || !read_symbols(binary, elf, debug))
		return;
	consider_dwarf(binary, debug->fd, true, &(struct binary_origin){ binary->path, -1 }, NULL);
	source_lines_deinit(&binary->lines);
}

static void finish_checksum(struct binary *binary, bool wait)
{
	enum checksum_state state = checksum_state(binary->local.checksum, wait);

	binary->awaits_checksum = state == CHECKSUM_PENDING;
	if (state == CHECKSUM_RIGHT)
		use_debug_file(binary, &binary->local.file);
	else if (state == CHECKSUM_WRONG && binary->dwarf_fd < 0)
		held_file_close(&binary->shared_dwarf);
}

static void download(struct binary *binary, struct debuginfod *debuginfod)
{
	auto_free(elf_file) struct elf_file *elf = elf_file_new(binary->file.fd);

	binary->asked_debuginfod = true;
	if (elf && binary->dwarf_fd < 0) {
		binary->downloaded =
			debug_file_adopt(elf, debuginfod_fetch(debuginfod, binary->build_id));
		if (debug_file_is_verified(&binary->downloaded, true))
			use_debug_file(binary, &binary->downloaded.file);
		else
			debug_file_close(&binary->downloaded);
	}
	consider_dwarf(binary, binary->dwarf_fd, true, &(struct binary_origin){ binary->path, -1 },
		       debuginfod);
}

static void give_up_lines(struct binary *binary, const char *reason)
{
	note("%s lacks source lines and inlined frames: %s", binary->path, reason);
	binary->lines_failed = true;
}

static bool read_lines(struct binary *binary, const offset_list *offsets, uint64_t hurry_ns)
{
	const struct source_files files = { binary->file.fd, binary->dwarf_fd,
					    binary->shared_dwarf.fd };
	auto_vector byte_vector reply = { 0 };
	uint64_t now = monotonic_ns();
	enum worker_result result =
		hurry_ns && hurry_ns <= now
			? WORKER_LATE
			: source_lines_read(&files, offsets, hurry_ns ?: now + MAX_LOOKUP_NS,
					    &reply);

	if (result == WORKER_LATE && hurry_ns)
		return false;
	if (!binary_unchanged(binary) || !held_file_unchanged(&binary->downloaded.file) ||
	    !held_file_unchanged(&binary->shared_dwarf))
		give_up_lines(binary, "it or its debug file changed after it was sampled");
	else if (result != WORKER_DONE)
		give_up_lines(binary, "its debug information is corrupt or takes too much to read");
	else if (!source_lines_add(&binary->lines, offsets, &reply))
		give_up_lines(binary, "libdw cannot read or unpack its debug information");
	return true;
}

bool binary_look_up(struct binary *binary, const uint64_t *offsets, size_t count,
		    const struct binary_lookup *lookup)
{
	auto_vector offset_list missing = { 0 };

	if (binary->awaits_checksum)
		finish_checksum(binary, !lookup->hurry_ns);
	if (lookup->debuginfod && debuginfod_usable(lookup->debuginfod) &&
	    !binary->asked_debuginfod)
		download(binary, lookup->debuginfod);
	if (binary->demangler.bytes > MAX_REMEMBERED_BYTES)
		demangler_deinit(&binary->demangler);
	if (lookup->source_lines && !binary->lines_failed &&
	    (binary->dwarf_fd >= 0 || binary->is_go))
		source_lines_find_missing(&binary->lines, offsets, count, &missing);
	if (missing.size && source_lines_bytes(&binary->lines) > MAX_REMEMBERED_BYTES) {
		source_lines_deinit(&binary->lines);
		source_lines_find_missing(&binary->lines, offsets, count, &missing);
	}
	return (!missing.size || read_lines(binary, &missing, lookup->hurry_ns)) &&
	       !binary->awaits_checksum;
}

bool binary_source_line(const struct binary *binary, uint64_t offset, size_t depth,
			struct source_line *line)
{
	return source_lines_get(&binary->lines, offset, depth, line);
}

const char *binary_demangle(struct binary *binary, const char *raw_name)
{
	return demangler_name(&binary->demangler, raw_name);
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

	struct binary *vdso = binary_open(
		take_fd(fd), &(struct binary_origin){ .path = "[vdso]", .root_fd = -1 });

	vdso->is_vdso = true;
	return vdso;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	held_file_close(&binary->file);
	debug_file_close(&binary->local);
	debug_file_close(&binary->downloaded);
	held_file_close(&binary->shared_dwarf);
	source_lines_deinit(&binary->lines);
	demangler_deinit(&binary->demangler);
	free(binary->path);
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

uint64_t binary_size(const struct binary *binary)
{
	return binary->is_vdso ? 0 : binary->file.size;
}

uint64_t binary_mtime_ns(const struct binary *binary)
{
	const struct timespec *time = &binary->file.modified;

	return binary->is_vdso ? 0 : time->tv_sec * NS_PER_SECOND + time->tv_nsec;
}

int binary_fd(const struct binary *binary)
{
	return binary->file.fd;
}

int binary_debug_fd(const struct binary *binary)
{
	/* Builds with one id have the same code, whatever the checksum will say of their names. */
	bool usable = !binary->local.checksum ||
		      checksum_state(binary->local.checksum, false) == CHECKSUM_RIGHT ||
		      (binary->awaits_checksum && binary->build_id[0]);

	return usable ? binary->local.file.fd : -1;
}

bool binary_unchanged(const struct binary *binary)
{
	return held_file_unchanged(&binary->file) && held_file_unchanged(&binary->local.file);
}

size_t binary_bytes(const struct binary *binary)
{
	return sizeof(*binary) + symbol_table_bytes(&binary->symbols) +
	       source_lines_bytes(&binary->lines) + binary->demangler.bytes;
}
