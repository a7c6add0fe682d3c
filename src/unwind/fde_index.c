#include "unwind/fde_index.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "base/search.h"
#include "elf/compressed.h"
#include "elf/holes.h"

#define MAX_SECTION_SIZE (128u << 20)
#define MAX_FDES (1u << 21)
/* Real sections shrink about sixfold. What is unpacked stays in memory. */
#define MAX_PACKING_RATIO 64
#define ALWAYS_UNPACKED_BYTES (1u << 20)
#define ENTRIES_PER_KEY 64
#define ENTRIES_PER_READ (64 * ENTRIES_PER_KEY)
/* Beyond one for each byte of a range: its neighbours, and empty FDEs. */
#define SPARE_FDES 1024

static inline bool key_of(const struct fde_table *table, const struct layout *layout,
			  struct eh_frame_hdr_entry entry, struct fde_key *key)
{
	uint64_t position = table->header.address + entry.fde - table->section.extent.address;

	key->position = position;
	return position < table->section.extent.size &&
	       layout_code_offset(layout, table->header.address + entry.function, 0, &key->start);
}

/* Sound means sorted, and pointing only at code and into .eh_frame. */
static bool sample_if_sound(struct fde_table *table, const struct layout *layout)
{
	auto_mem struct eh_frame_hdr_entry *entries = xmalloc(ENTRIES_PER_READ * sizeof(*entries));
	size_t total = table->header.count;
	uint64_t last_start = 0;

	if (!total || total > MAX_FDES)
		return false;
	vector_reserve(&table->keys, howmany(total, ENTRIES_PER_KEY));
	for (size_t first = 0; first < total; first += ENTRIES_PER_READ) {
		size_t count = MIN(ENTRIES_PER_READ, total - first);

		if (!eh_frame_hdr_read(layout->elf, &table->header, first, count, entries))
			return false;
		for (size_t i = 0; i < count; i++) {
			struct fde_key key;

			if (!key_of(table, layout, entries[i], &key) || key.start < last_start)
				return false;
			if (i % ENTRIES_PER_KEY == 0)
				vector_push(&table->keys, key);
			last_start = key.start;
		}
	}
	return true;
}

static int compare_keys(const void *left, const void *right)
{
	const struct fde_key *a = left, *b = right;

	return compare_numbers(a->start, b->start) ?: compare_numbers(a->position, b->position);
}

static void scan(struct fde_table *table, const struct layout *layout)
{
	struct frame_section loaded = table->section;
	struct extent *extent = &loaded.extent;
	auto_mem uint8_t *bytes = NULL;

	if (!loaded.bytes) {
		size_t size = file_cut_at_hole(loaded.fd, extent->offset, extent->size);

		loaded.bytes = bytes = xmalloc(size);

		ssize_t got = pread(loaded.fd, bytes, size, extent->offset);

		extent->size = MAX(got, 0);
	}
	table->header.count = 0;
	table->keys.size = 0;
	fde_keys_scan(&table->keys, &loaded, layout, MAX_FDES);
	vector_sort(&table->keys, compare_keys);
}

static void index_eh_frame(struct fde_table *table, const struct layout *layout)
{
	struct extent extent = layout_section(layout->elf, ".eh_frame");

	table->header = eh_frame_hdr_find(layout->elf);
	/* Without section headers only its start is known. It ends by itself. */
	if (!extent.size && table->header.eh_frame_address) {
		uint64_t address = table->header.eh_frame_address;
		struct file_extent place = elf_file_locate(layout->elf, address, 0);

		extent = (struct extent){ place.offset, place.size, address };
	}
	extent.size = MIN(extent.size, MAX_SECTION_SIZE);
	table->section = (struct frame_section){ true, layout->elf->fd, extent, NULL };
	if (!sample_if_sound(table, layout))
		scan(table, layout);
}

static bool unpack(struct frame_section *section, const struct elf_file *elf)
{
	uint64_t packed_size = section->extent.size;
	uint64_t limit =
		MIN(MAX_SECTION_SIZE, ALWAYS_UNPACKED_BYTES + MAX_PACKING_RATIO * packed_size);
	auto_mem void *packed = elf_file_load(elf, section->extent.offset, packed_size);

	section->bytes =
		compressed_section_unpack(packed, packed_size, limit, &section->extent.size);
	return section->bytes;
}

/* False if the file has no such section. */
static bool index_debug_frame(struct fde_table *table, const struct layout *layout,
			      const struct elf_file *holder)
{
	struct extent extent = layout_section(holder, ".debug_frame");

	if (!extent.size)
		return false;
	extent.size = MIN(extent.size, MAX_SECTION_SIZE);
	table->section = (struct frame_section){ false, holder->fd, extent, NULL };
	if (!(elf_file_section_named(holder, ".debug_frame")->sh_flags & SHF_COMPRESSED) ||
	    unpack(&table->section, holder))
		scan(table, layout);
	return true;
}

void fde_index_init(struct fde_index *index, const struct layout *layout, int debug_fd)
{
	*index = (struct fde_index){ .layout = layout };
	if (!layout->elf)
		return;
	index_eh_frame(&index->eh_frame, layout);
	/* Go's .debug_frame knows nothing of its frame pointers or its switches between stacks. */
	if (layout->is_go || index_debug_frame(&index->debug_frame, layout, layout->elf))
		return;

	auto_free(elf_file) struct elf_file *debug = debug_fd >= 0 ? elf_file_new(debug_fd) : NULL;

	if (debug)
		index_debug_frame(&index->debug_frame, layout, debug);
}

void fde_index_deinit(struct fde_index *index)
{
	vector_deinit(&index->eh_frame.keys);
	vector_deinit(&index->debug_frame.keys);
	free(index->debug_frame.section.bytes);
}

size_t fde_index_bytes(const struct fde_index *index)
{
	const struct frame_section *unpacked = &index->debug_frame.section;

	return (index->eh_frame.keys.capacity + index->debug_frame.keys.capacity) *
		       sizeof(struct fde_key) +
	       (unpacked->bytes ? unpacked->extent.size : 0);
}

struct key_span {
	size_t first, count;
};

/* From the last key before the range to the first after it. */
static struct key_span span_of(const fde_keys *keys, uint64_t from, uint64_t to)
{
	const struct fde_key *items = keys->items;
	size_t first = partition_point(i, 0, keys->size, items[i].start < from);
	size_t end = partition_point(i, first, keys->size, items[i].start < to);

	first -= first > 0;
	/* An empty FDE may start where a real one does. */
	first -= first > 0 && items[first - 1].start == items[first].start;
	end += end < keys->size;
	return (struct key_span){ first, MIN(end - first, to - from + SPARE_FDES) };
}

static void read_keys(const struct fde_table *table, const struct layout *layout, uint64_t from,
		      uint64_t to, fde_keys *keys)
{
	struct key_span span = span_of(&table->keys, from, to);
	size_t first = span.first * ENTRIES_PER_KEY - (span.first > 0);
	size_t end = MIN((span.first + span.count) * ENTRIES_PER_KEY, table->header.count);
	size_t count = MIN(end - first, to - from + SPARE_FDES);
	auto_mem struct eh_frame_hdr_entry *entries = xreallocarray(NULL, count, sizeof(*entries));

	if (!eh_frame_hdr_read(layout->elf, &table->header, first, count, entries))
		return;
	vector_reserve(keys, count);
	for (size_t i = 0; i < count; i++)
		keys->size += key_of(table, layout, entries[i], &keys->items[keys->size]);
}

static void list_table(const struct fde_table *table, const struct layout *layout, uint64_t from,
		       uint64_t to, struct fde_list *list)
{
	auto_vector fde_keys from_file = { 0 };
	const fde_keys *keys = table->header.count ? &from_file : &table->keys;

	if (table->header.count)
		read_keys(table, layout, from, to, &from_file);

	struct key_span span = span_of(keys, from, to);

	if (span.count)
		fde_list_read(list, &table->section, layout, keys->items + span.first, span.count);
}

static int compare_fdes(const void *left, const void *right)
{
	const struct fde *a = left, *b = right;

	return compare_numbers(a->start, b->start)
		       ?: compare_numbers(b->is_eh_frame, a->is_eh_frame);
}

void fde_index_list(const struct fde_index *index, uint64_t from, uint64_t to,
		    struct fde_list *list)
{
	size_t kept = 0;
	uint64_t end = 0;

	list_table(&index->eh_frame, index->layout, from, to, list);
	if (index->debug_frame.keys.size) {
		list_table(&index->debug_frame, index->layout, from, to, list);
		vector_sort(&list->fdes, compare_fdes);
	}
	vector_for_each(fde, &list->fdes) {
		if (fde->start >= end) {
			end = fde->end;
			list->fdes.items[kept++] = *fde;
		}
	}
	list->fdes.size = kept;
}
