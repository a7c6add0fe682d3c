#include "unwind/cfi.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/alloc.h"
#include "unwind/gaps.h"
#include "unwind/go_rules.h"
#include "unwind/interpret.h"

struct cfi {
	const struct object_file *object;
	struct nearby_symbols symbols;
	atomic_size_t bytes;

	pthread_mutex_t lock; /* for reading the rest, which then stays as it is */
	bool is_read;
	struct layout layout;
	struct fde_index index;
	go_index go;
};

struct cfi *cfi_new(const struct object_file *object)
{
	struct cfi *cfi = xcalloc(1, sizeof(*cfi));

	cfi->object = cfi->symbols.object = object;
	cfi->index.uncompressed_fd = -1;
	pthread_mutex_init(&cfi->lock, NULL);
	return cfi;
}

static void read_once(struct cfi *cfi)
{
	int fd = object_file_fd(cfi->object);

	pthread_mutex_lock(&cfi->lock);
	if (!take_leaving(cfi->is_read, true)) {
		layout_read(&cfi->layout, fd);
		fde_index_read(&cfi->index, &cfi->layout, fd,
			       object_file_debug_for_code(cfi->object)->fd);
		if (cfi->layout.is_go)
			go_index_read(&cfi->go, fd);
		if (!object_file_unchanged(cfi->object))
			cfi->index.fdes.size = 0;
		cfi->bytes = cfi->index.fdes.capacity * sizeof(struct fde) +
			     cfi->index.uncompressed_bytes +
			     cfi->go.capacity * sizeof(*cfi->go.items);
	}
	pthread_mutex_unlock(&cfi->lock);
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	fde_index_deinit(&cfi->index);
	vector_deinit(&cfi->go);
	layout_deinit(&cfi->layout);
	symbol_table_deinit(&cfi->symbols.table);
	pthread_mutex_destroy(&cfi->lock);
	free(cfi);
}

struct chunk *cfi_chunk(struct cfi *cfi, uint64_t offset)
{
	auto_free(chunk) struct chunk *chunk = chunk_new(offset);

	read_once(cfi);
	if (cfi->layout.is_go)
		paint_go(chunk, &cfi->symbols, &cfi->go);
	paint_gaps(chunk, &cfi->symbols, &cfi->layout, &cfi->index);
	interpret_fdes(chunk, &cfi->index);
	return object_file_unchanged(cfi->object) ? take(chunk) : NULL;
}

bool cfi_function_start(struct cfi *cfi, uint64_t offset, uint64_t *start)
{
	read_once(cfi);

	size_t found = fde_index_search(&cfi->index, offset);

	if (found == cfi->index.fdes.size || cfi->index.fdes.items[found].start > offset)
		return false;
	*start = cfi->index.fdes.items[found].start;
	return true;
}

size_t cfi_bytes(const struct cfi *cfi)
{
	return cfi->bytes;
}
