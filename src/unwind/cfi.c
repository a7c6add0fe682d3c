#include "unwind/cfi.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/search.h"
#include "unwind/callees.h"
#include "unwind/fde_index.h"
#include "unwind/gaps.h"
#include "unwind/go_rules.h"
#include "unwind/greenlet.h"
#include "unwind/interpret.h"

/* Where one chunk's functions lie. It is kept, as the file may change before frames are named. */
struct chunk_functions {
	uint64_t first_start; /* which may be in an earlier chunk */
	size_t count;
	struct {
		uint16_t first, last;
	} bytes[];
};

struct cfi {
	const struct object_file *object;
	struct layout layout;
	atomic_size_t bytes;

	/* Only cfi_chunk() uses these. */
	struct nearby_symbols symbols;
	bool has_read_go;
	go_index go;
	atomic_size_t symbol_bytes;

	pthread_mutex_t lock; /* for the rest; once it is read, the index stays as it is */
	bool has_index;
	struct fde_index index;
	struct intern known_chunks;
	VECTOR(struct chunk_functions *) functions; /* of `known_chunks` */
};

struct cfi *cfi_new(const struct object_file *object)
{
	struct cfi *cfi = xcalloc(1, sizeof(*cfi));

	cfi->object = cfi->symbols.object = object;
	cfi->known_chunks = INTERN_FIXED(uint64_t);
	cfi->bytes = sizeof(*cfi);
	layout_init(&cfi->layout, object->elf);
	pthread_mutex_init(&cfi->lock, NULL);
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	vector_for_each(functions, &cfi->functions)
		free(*functions);
	vector_deinit(&cfi->functions);
	intern_deinit(&cfi->known_chunks);
	fde_index_deinit(&cfi->index);
	pthread_mutex_destroy(&cfi->lock);
	vector_deinit(&cfi->go);
	symbol_table_deinit(&cfi->symbols.table);
	layout_deinit(&cfi->layout);
	free(cfi);
}

static void list_fdes(struct cfi *cfi, uint64_t chunk_start, struct fde_list *list)
{
	pthread_mutex_lock(&cfi->lock);
	if (!take_leaving(cfi->has_index, true)) {
		fde_index_init(&cfi->index, &cfi->layout,
			       object_file_debug_for_code(cfi->object)->fd);
		cfi->bytes += fde_index_bytes(&cfi->index);
	}
	pthread_mutex_unlock(&cfi->lock);
	fde_index_list(&cfi->index, chunk_start, chunk_start + CHUNK_BYTES, list);
}

static struct chunk_functions *functions_of(const struct fde_list *list, uint64_t start,
					    size_t *size)
{
	struct chunk_functions *functions;

	*size = sizeof(*functions) + list->fdes.size * sizeof(*functions->bytes);
	functions = xcalloc(1, *size);
	vector_for_each(fde, &list->fdes) {
		if (fde->end <= start || fde->start >= start + CHUNK_BYTES)
			continue;
		if (!functions->count)
			functions->first_start = fde->start;
		functions->bytes[functions->count].first = MAX(fde->start, start) - start;
		functions->bytes[functions->count++].last = MIN(fde->end - start, CHUNK_BYTES) - 1;
	}
	return functions;
}

/* Takes them from the list, if there is one and they are not known. Else NULL. */
static const struct chunk_functions *known_functions(struct cfi *cfi, uint64_t start,
						     const struct fde_list *list)
{
	struct chunk_functions *functions = NULL;
	uint32_t id;
	size_t size;

	pthread_mutex_lock(&cfi->lock);
	if (intern_find(&cfi->known_chunks, &start, sizeof(start), &id)) {
		functions = cfi->functions.items[id];
	} else if (list) {
		functions = functions_of(list, start, &size);
		intern_add(&cfi->known_chunks, &start, sizeof(start));
		vector_push(&cfi->functions, functions);
		cfi->bytes += size;
	}
	pthread_mutex_unlock(&cfi->lock);
	return functions;
}

static int compare_starts(const void *left, const void *right)
{
	return compare_numbers(((const struct fde *)left)->start,
			       ((const struct fde *)right)->start);
}

/* So that their samples, too, add up under one name. */
static void add_derived_functions(struct fde_list *list, const struct chunk *chunk)
{
	vector_for_each(function, &chunk->functions)
		vector_push(&list->fdes,
			    (struct fde){ .start = function->start, .end = function->end });
	if (chunk->functions.size)
		vector_sort(&list->fdes, compare_starts);
}

struct chunk *cfi_chunk(struct cfi *cfi, uint64_t offset)
{
	auto_free(chunk) struct chunk *chunk = chunk_new(offset);
	auto_fde_list struct fde_list list = { 0 };

	if (cfi->layout.is_go) {
		if (!take_leaving(cfi->has_read_go, true)) {
			go_index_read(&cfi->go, cfi->layout.elf);
			cfi->bytes += cfi->go.capacity * sizeof(*cfi->go.items);
		}
		set_go_rules(chunk, &cfi->symbols, &cfi->go);
	}
	list_fdes(cfi, chunk->start, &list);
	set_gap_rules(chunk, &cfi->symbols, &cfi->layout, &list);
	interpret_fdes(chunk, &list);
	if (ARCH_X86_64 && cfi->layout.elf) {
		correct_rough_fdes(chunk, &cfi->layout, &list);
		mark_surviving_registers(chunk, cfi->layout.elf->fd);
	}
	set_greenlet_roots(chunk, &cfi->symbols, &list);
	cfi->symbol_bytes = symbol_table_bytes(&cfi->symbols.table);
	if (!object_file_unchanged(cfi->object))
		return NULL;
	add_derived_functions(&list, chunk);
	known_functions(cfi, chunk->start, &list);
	return take(chunk);
}

uint64_t cfi_next_chunk(const struct cfi *cfi, uint64_t offset)
{
	uint64_t next = CFI_NO_CHUNK;

	offset -= offset % CHUNK_BYTES;
	vector_for_each(text, &cfi->layout.text) {
		if (text->size && offset < text->offset + text->size)
			next = MIN(next, MAX(offset, text->offset - text->offset % CHUNK_BYTES));
	}
	return next;
}

bool cfi_function_start(struct cfi *cfi, uint64_t offset, uint64_t *start)
{
	uint64_t within = offset % CHUNK_BYTES, chunk_start = offset - within;
	const struct chunk_functions *functions = known_functions(cfi, chunk_start, NULL);

	if (!functions) {
		auto_fde_list struct fde_list list = { 0 };

		list_fdes(cfi, chunk_start, &list);
		if (!object_file_unchanged(cfi->object))
			list.fdes.size = 0;
		functions = known_functions(cfi, chunk_start, &list);
	}

	size_t found = partition_point(i, 0, functions->count, functions->bytes[i].last < within);

	if (found == functions->count || functions->bytes[found].first > within)
		return false;
	*start = found ? chunk_start + functions->bytes[found].first : functions->first_start;
	return true;
}

size_t cfi_bytes(const struct cfi *cfi)
{
	return cfi->bytes + cfi->symbol_bytes;
}
