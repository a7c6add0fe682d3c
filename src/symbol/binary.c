#include "symbol/binary.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"
#include "elf/go_binary.h"
#include "elf/object_symbols.h"
#include "symbol/demangle.h"
#include "symbol/source_lines.h"

/* Past this, what earlier lookups found is forgotten before more is added. */
#define MAX_REMEMBERED_BYTES (8u << 20)
#define MAX_LOOKUP_NS (60 * NS_PER_SECOND)

struct binary {
	const struct object_file *object;
	struct object_file *owned; /* the same, or NULL if it is borrowed */
	struct symbol_table symbols;
	struct debug_file downloaded;
	struct held_file late_shared_dwarf; /* of a downloaded file, or itself downloaded */

	/* Of the object's files and those above, the verified ones that have DWARF; else -1. */
	int dwarf_fd, shared_dwarf_fd;
	bool is_go;
	bool awaits_checksum, asked_debuginfod, lines_failed;
	struct source_lines lines;
	struct demangler demangler;
};

static void use_local_dwarf(struct binary *binary, const struct held_file *file)
{
	binary->dwarf_fd = file->fd;
	binary->shared_dwarf_fd = binary->object->shared_dwarf.fd;
}

/* Keeps the symbols that it had if the file has changed. */
static void use_local_debug_file(struct binary *binary)
{
	const struct object_file *object = binary->object;

	if (object_symbols_read(object, &object->debug.file, &binary->symbols) &&
	    binary->dwarf_fd < 0 && object->debug_has_dwarf)
		use_local_dwarf(binary, &object->debug.file);
	source_lines_deinit(&binary->lines);
}

struct binary *binary_new(const struct object_file *object)
{
	struct binary *binary = xmalloc(sizeof(*binary));

	*binary = (struct binary){ .object = object,
				   .downloaded = NO_DEBUG_FILE,
				   .late_shared_dwarf = NO_HELD_FILE,
				   .dwarf_fd = -1,
				   .shared_dwarf_fd = -1 };
	if (!object->elf)
		return binary;
	binary->is_go = go_binary_is_go(object->elf);
	if (elf_file_has_dwarf(object->elf))
		use_local_dwarf(binary, &object->file);
	if (debug_file_is_verified(&object->debug, false)) {
		use_local_debug_file(binary);
	} else {
		binary->awaits_checksum = object->debug.checksum &&
					  checksum_state(object->debug.checksum) != CHECKSUM_WRONG;
		object_symbols_read(object, &NO_HELD_FILE, &binary->symbols);
	}
	return binary;
}

struct binary *binary_owning(struct object_file *object)
{
	struct binary *binary = object ? binary_new(object) : NULL;

	if (binary)
		binary->owned = object;
	return binary;
}

struct binary *binary_open(int fd, const struct binary_origin *origin)
{
	return binary_owning(object_file_open(fd, origin));
}

struct binary *binary_open_vdso(void)
{
	return binary_owning(object_file_open_vdso());
}

static void download_debug_file(struct binary *binary, struct debuginfod *debuginfod)
{
	const struct object_file *object = binary->object;
	struct debug_file *debug = &binary->downloaded;

	*debug = debug_file_adopt(object->elf, debuginfod_fetch(debuginfod, object->build_id));
	if (!debug_file_is_verified(debug, true) ||
	    !object_symbols_read(object, &debug->file, &binary->symbols)) {
		debug_file_close(debug);
		return;
	}
	source_lines_deinit(&binary->lines);

	auto_free(elf_file) struct elf_file *elf = elf_file_new(debug->file.fd);

	if (elf && elf_file_has_dwarf(elf))
		binary->dwarf_fd = debug->file.fd;
	else
		debug_file_close(debug);
}

static void download_shared_dwarf(struct binary *binary, struct debuginfod *debuginfod)
{
	auto_free(elf_file) struct elf_file *dwarf = elf_file_new(binary->dwarf_fd);
	struct held_file *shared = &binary->late_shared_dwarf;
	char id[BUILD_ID_TEXT_SIZE];

	if (!dwarf || !debug_file_shared_id(dwarf, id))
		return;
	*shared = debug_file_find_shared(dwarf, &(struct binary_origin){ .root_fd = -1 });
	if (shared->fd < 0)
		*shared = debug_file_adopt_shared(debuginfod_fetch(debuginfod, id), id);
	binary->shared_dwarf_fd = shared->fd;
}

static void download(struct binary *binary, struct debuginfod *debuginfod)
{
	if (binary->object->elf && binary->dwarf_fd < 0)
		download_debug_file(binary, debuginfod);
	if (binary->dwarf_fd >= 0 && binary->shared_dwarf_fd < 0)
		download_shared_dwarf(binary, debuginfod);
	/* After a time-out, it is asked for again when the pause is over. */
	binary->asked_debuginfod = debuginfod_usable(debuginfod);
}

static void give_up_lines(struct binary *binary, const char *reason)
{
	note("%s lacks source lines and inlined frames: %s", binary->object->path, reason);
	binary->lines_failed = true;
}

static bool read_lines(struct binary *binary, const offset_list *offsets, uint64_t hurry_ns)
{
	const struct source_files files = { binary->object, &binary->symbols, binary->dwarf_fd,
					    binary->shared_dwarf_fd };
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
	    !held_file_unchanged(&binary->object->shared_dwarf) ||
	    !held_file_unchanged(&binary->late_shared_dwarf))
		give_up_lines(binary, "it or its debug file changed after it was sampled");
	else if (result == WORKER_UNAVAILABLE)
		give_up_lines(binary,
			      "no process could be started to read them: raise 'ulimit -n'");
	else if (result != WORKER_DONE)
		give_up_lines(binary, "its debug information is corrupt or takes too much to read");
	else if (!source_lines_add(&binary->lines, offsets, &reply))
		give_up_lines(binary, "libdw cannot read or unpack its debug information");
	return true;
}

static void demangle_names(struct binary *binary, const uint64_t *offsets, size_t count)
{
	auto_vector VECTOR(const char *) names = { 0 };
	struct symbol symbol, last = { 0 };
	struct source_line line;

	for (size_t i = 0; i < count; i++) {
		if (binary_find_symbol(binary, offsets[i], &symbol) && symbol.name != last.name) {
			vector_push(&names, symbol.name);
			last = symbol;
		}
		for (size_t depth = 0;
		     binary_source_line(binary, offsets[i], depth, &line) && line.inlined; depth++)
			vector_push(&names, line.inlined);
	}
	demangler_prepare(&binary->demangler, names.items, names.size);
}

bool binary_look_up(struct binary *binary, const uint64_t *offsets, size_t count,
		    const struct binary_lookup *lookup)
{
	auto_vector offset_list missing = { 0 };

	if (binary->awaits_checksum && !lookup->hurry_ns) {
		binary->awaits_checksum = false;
		if (debug_file_is_verified(&binary->object->debug, true))
			use_local_debug_file(binary);
	}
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

	bool has_lines = !missing.size || read_lines(binary, &missing, lookup->hurry_ns);

	demangle_names(binary, offsets, count);
	return has_lines && !binary->awaits_checksum;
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

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	debug_file_close(&binary->downloaded);
	held_file_close(&binary->late_shared_dwarf);
	source_lines_deinit(&binary->lines);
	demangler_deinit(&binary->demangler);
	symbol_table_deinit(&binary->symbols);
	object_file_free(binary->owned);
	free(binary);
}

const struct object_file *binary_object(const struct binary *binary)
{
	return binary->object;
}

const char *binary_build_id(const struct binary *binary)
{
	return binary->object->build_id;
}

bool binary_find_symbol(const struct binary *binary, uint64_t offset, struct symbol *symbol)
{
	return symbol_table_find(&binary->symbols, offset, symbol);
}

uint64_t binary_size(const struct binary *binary)
{
	return binary->object->size;
}

uint64_t binary_mtime_ns(const struct binary *binary)
{
	return binary->object->mtime_ns;
}

int binary_fd(const struct binary *binary)
{
	return object_file_fd(binary->object);
}

int binary_debug_fd(const struct binary *binary)
{
	const struct debug_file *debug = &binary->object->debug;

	return (binary->awaits_checksum && debug->has_build_id) ||
			       debug_file_is_verified(debug, false)
		       ? debug->file.fd
		       : -1;
}

bool binary_unchanged(const struct binary *binary)
{
	return object_file_unchanged(binary->object);
}

size_t binary_bytes(const struct binary *binary)
{
	return sizeof(*binary) + symbol_table_bytes(&binary->symbols) +
	       source_lines_bytes(&binary->lines) + binary->demangler.bytes;
}
