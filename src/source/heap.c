/* alloc and live: probes on the preloaded library's reports, or else on the allocators. */
#include "source/heap.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"
#include "elf/held_file.h"
#include "heap_preload.h"
#include "source/exits.h"
#include "source/planner.h"

#define ALLOCATOR_LIBRARIES "@(libc[.-]*|ld-musl-*|libjemalloc*|libtcmalloc*|libmimalloc*)"
/* Those of jemalloc when it is built to stand beside another, tcmalloc's and mimalloc's. */
#define PREFIXED "?(je_|_rjem_|tc_|mi_)"

static const struct allocator_function {
	const char *pattern;
	enum probe_role role;
} allocator_functions[] = {
	{ PREFIXED "@(malloc|valloc|pvalloc|mallocx)", ROLE_MALLOC },
	{ "mi_@(zalloc|malloc_aligned|zalloc_aligned)", ROLE_MALLOC },
	{ PREFIXED "calloc", ROLE_CALLOC },
	{ PREFIXED "@(memalign|aligned_alloc)", ROLE_MEMALIGN },
	{ PREFIXED "posix_memalign", ROLE_POSIX_MEMALIGN },
	{ PREFIXED "@(realloc|rallocx|realloc_aligned)", ROLE_REALLOC },
	{ PREFIXED "reallocarray", ROLE_REALLOCARRAY },
	{ PREFIXED "@(free|cfree|free_sized|dallocx|sdallocx)", ROLE_FREE },
	{ "mmap?(64)", ROLE_MMAP },
	{ "mremap", ROLE_MREMAP },
	{ "munmap", ROLE_FREE },
	/* Only an allocator's own: the usual ones call malloc(). */
	{ "_Zn[aw]m?(St11align_val_t)?(RKSt9nothrow_t)", ROLE_MALLOC },
	{ "_Zd[al]Pv?(m)?(St11align_val_t)?(RKSt9nothrow_t)", ROLE_FREE },
};

static const struct allocator_function *allocator_function_named(const char *name)
{
	/* Most names are ruled out far sooner than by the patterns. */
	if (!strstr(name, "alloc") && !strstr(name, "free") && !strstr(name, "align") &&
	    !strstr(name, "map") && !starts_with(name, "_Zn") && !starts_with(name, "_Zd"))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(allocator_functions); i++) {
		if (!fnmatch(allocator_functions[i].pattern, name, FNM_EXTMATCH))
			return &allocator_functions[i];
	}
	return NULL;
}

static bool defines_malloc(const struct function_file *file, const char *pattern)
{
	for (size_t i = 0; i < file->first_stub; i++) {
		const char *name = function_symbol_name(file, &file->list.symbols.items[i]);

		if (strstr(name, "malloc") && !fnmatch(pattern, name, FNM_EXTMATCH))
			return true;
	}
	return false;
}

bool has_own_allocator(int fd, const char *path)
{
	auto_free(function_file) struct function_file *file = NULL;
	struct error ignored;

	return !function_file_open(fd, path, &file, &ignored) &&
	       defines_malloc(file, PREFIXED "@(malloc|malloc_aligned)");
}

static int add_site(struct planner *planner, size_t file, uint64_t offset, enum probe_role role,
		    uint8_t flags)
{
	return planner_add_site(
		planner, file,
		(struct probe_site){ offset, .cookie = { .role = role, .flags = flags } });
}

/* An exception cannot pass a return probe, and `new` may throw one. */
static int probe_operator(struct planner *planner, size_t index, const struct function_file *file,
			  uint64_t start)
{
	auto_function_exits struct function_exits exits = { 0 };

	if (!function_find_exits(file, &(struct function){ .start = start }, &exits)) {
		note("what an `operator new` of %s allocates is missed, since its instructions "
		     "cannot all be read",
		     file->object->path);
		return 0;
	}
	vector_for_each(offset, &exits.returns) {
		if (add_site(planner, index, *offset, ROLE_ALLOCATOR_RETURN, 0) < 0)
			return -1;
	}
	return add_site(planner, index, start, ROLE_MALLOC, 0);
}

static int probe_symbols(struct planner *planner, size_t index, const struct function_file *file,
			 bool operators, struct intern *starts)
{
	for (size_t i = 0; i < file->first_stub; i++) {
		const struct listed_symbol *symbol = &file->list.symbols.items[i];
		const char *name = function_symbol_name(file, symbol);
		const struct allocator_function *known = allocator_function_named(name);
		uint32_t count = starts->count;
		int result = 0;

		if (!known || symbol->indirect || starts_with(name, "_Z") != operators ||
		    intern_add(starts, &symbol->start, sizeof(symbol->start)) < count)
			continue;
		if (known->role == ROLE_FREE && planner->plan->settings.live_event)
			result = add_site(planner, index, symbol->start, ROLE_FREE, 0);
		else if (known->role != ROLE_FREE && operators)
			result = probe_operator(planner, index, file, symbol->start);
		else if (known->role != ROLE_FREE)
			result = add_site(planner, index, symbol->start, known->role,
					  PROBE_HAS_RETURN_PROBE)
					 ?: add_site(planner, index, symbol->start,
						     ROLE_ALLOCATOR_RETURN, PROBE_AFTER_RETURN);
		if (result < 0)
			return -1;
	}
	return 0;
}

static int probe_allocator(struct planner *planner, size_t index, bool *found)
{
	auto_free(function_file) struct function_file *file = NULL;
	auto_intern struct intern starts = INTERN_FIXED(uint32_t);

	if (planner_open_file(planner, index, &file) < 0)
		return -1;
	if (!defines_malloc(file, PREFIXED "@(malloc|malloc_aligned)"))
		return 0;
	*found = true;
	/* Where `new` and malloc() are one function, it is probed as the one that may throw. */
	return probe_symbols(planner, index, file, true, &starts)
		       ?: probe_symbols(planner, index, file, false, &starts);
}

static int probe_allocators(struct planner *planner)
{
	static const char *const usual[] = { "libc", "libjemalloc", "libtcmalloc",
					     "libtcmalloc_minimal", "libmimalloc" };
	auto_vector file_indexes files = { 0 };
	bool found = false;

	vector_for_each(file, planner_loaded_files(planner)) {
		int fd = file->is_program || !fnmatch(ALLOCATOR_LIBRARIES, basename(file->path),
						      FNM_EXTMATCH)
				 ? target_file_open(file)
				 : -1;

		if (fd >= 0)
			planner_add_file(planner, fd, file->path, file->pid, &files);
	}
	/* The command is a script, or there is no process to ask. */
	for (size_t i = 0, known = files.size; !known && i < ARRAY_SIZE(usual); i++) {
		auto_mem char *path = NULL;
		int fd = target_file_search(0, usual[i], &path);

		if (fd >= 0)
			planner_add_file(planner, fd, path, 0, &files);
	}
	vector_for_each(index, &files) {
		if (probe_allocator(planner, *index, &found) < 0)
			return -1;
	}
	if (!found)
		return error_set(
			planner->err, ENOENT,
			"the targets have no malloc() to probe: keep the symbols of a static "
			"program, and for Go use its own heap profiles");
	if (!planner->pids.size)
		note("every process that uses this system's allocators is slowed, and those with "
		     "their own are missed: give -p or a command");
	return 0;
}

static int probe_reports(struct planner *planner, const char *path)
{
	static const struct allocator_function reports[] = {
		{ PRELOAD_ALLOCATED, ROLE_REPORT_ALLOCATED },
		{ PRELOAD_RELEASING, ROLE_FREE },
		{ PRELOAD_KEPT, ROLE_REPORT_KEPT },
	};
	auto_vector file_indexes files = { 0 };
	auto_free(function_file) struct function_file *file = NULL;

	if (planner_find_files(planner, path, &files) < 0 ||
	    planner_open_file(planner, files.items[0], &file) < 0)
		return -1;
	/* Only what is being profiled has it, so children can have their probes from the start. */
	planner->plan->files.items[files.items[0]].pids.size = 0;
	planner->plan->settings.heap_is_reported = true;
	for (size_t i = 0; i < (planner->plan->settings.live_event ? ARRAY_SIZE(reports) : 1);
	     i++) {
		auto_vector function_list found = { 0 };

		if (functions_find(file, reports[i].pattern, &found, planner->err) < 0 ||
		    add_site(planner, files.items[0], found.items->start, reports[i].role, 0) < 0)
			return -1;
	}
	return 0;
}

int plan_heap(struct planner *planner)
{
	const struct source_options *options = planner->options;

	/* The two events share their probes. */
	if (take_leaving(planner->plan->settings.heap_interval, options->heap_interval))
		return 0;
	return *options->preloaded ? probe_reports(planner, options->preloaded)
				   : probe_allocators(planner);
}
