#include "unwind/cfi.h"

#include "base/alloc.h"
#include "unwind/gaps.h"
#include "unwind/go_rules.h"
#include "unwind/interpret.h"

struct cfi {
	const struct binary *binary;
	struct layout layout;
	struct fde_index index;
	go_index go;
};

struct cfi *cfi_open(const struct binary *binary)
{
	struct cfi *cfi = xcalloc(1, sizeof(*cfi));

	cfi->binary = binary;
	layout_read(&cfi->layout, binary_fd(binary));
	fde_index_read(&cfi->index, &cfi->layout, binary_fd(binary), binary_debug_fd(binary));
	if (cfi->layout.is_go)
		go_index_read(&cfi->go, binary_fd(binary));
	if (!binary_unchanged(binary))
		cfi->index.fdes.size = 0;
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	fde_index_deinit(&cfi->index);
	vector_deinit(&cfi->go);
	layout_deinit(&cfi->layout);
	free(cfi);
}

struct chunk *cfi_chunk(const struct cfi *cfi, uint64_t offset)
{
	auto_free(chunk) struct chunk *chunk = chunk_new(offset);

	if (cfi->layout.is_go)
		paint_go(chunk, cfi->binary, &cfi->go);
	paint_gaps(chunk, cfi->binary, &cfi->layout, &cfi->index);
	interpret_fdes(chunk, &cfi->index);
	return binary_unchanged(cfi->binary) ? take(chunk) : NULL;
}

bool cfi_function_start(const struct cfi *cfi, uint64_t offset, uint64_t *start)
{
	size_t found = fde_index_search(&cfi->index, offset);

	if (found == cfi->index.fdes.size || cfi->index.fdes.items[found].start > offset)
		return false;
	*start = cfi->index.fdes.items[found].start;
	return true;
}

size_t cfi_bytes(const struct cfi *cfi)
{
	return cfi->index.fdes.capacity * sizeof(struct fde) + cfi->index.uncompressed_bytes +
	       cfi->go.capacity * sizeof(*cfi->go.items);
}
