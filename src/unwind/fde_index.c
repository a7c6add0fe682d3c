#include "unwind/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/search.h"
#include "elf/holes.h"

#define MAX_CIES 4096
/* Real sections shrink about sixfold. What is unpacked stays in memory. */
#define MAX_PACKING_RATIO 64
#define ALWAYS_UNPACKED_BYTES (1u << 20)
#define READ_AHEAD_BYTES 4096
#define NO_CIE (-1)

enum source {
	SOURCE_EH_FRAME,
	SOURCE_DEBUG_FRAME,
};

struct section {
	enum source source;
	Elf_Data data;
	uint64_t address;
	/* FDEs mostly follow their CIE, so remembering the last one saves nearly all parsing. */
	Dwarf_Off last_cie_position;
	int last_cie;
};

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_fixed(cursor, 8);
	case DW_EH_PE_udata4:
		return cursor_fixed(cursor, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_fixed(cursor, 4);
	default:
		cursor->failed = true;
		return 0;
	}
}

static bool parse_augmentation(struct cie *cie, const Dwarf_CIE *entry)
{
	cie->has_augmentation = entry->augmentation[0] == 'z';
	if (!cie->has_augmentation)
		return !entry->augmentation[0];

	struct cursor data = { entry->augmentation_data,
			       entry->augmentation_data + entry->augmentation_data_size, false };

	for (const char *letter = entry->augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			cie->address_encoding = cursor_fixed(&data, 1);
		else if (*letter == 'L')
			cursor_skip(&data, 1);
		else if (*letter == 'P')
			read_encoded(&data, cursor_fixed(&data, 1));
		else if (*letter == 'S')
			cie->is_signal_frame = true;
		else if (!strchr("BG", *letter)) /* arm64's second key, and tagged stacks */
			return false;
	}
	return !data.failed && !(cie->address_encoding & 0xf0 & ~DW_EH_PE_pcrel);
}

static int next_entry(struct section *section, Dwarf_Off position, Dwarf_Off *next,
		      Dwarf_CFI_Entry *entry)
{
	static const unsigned char ident[EI_NIDENT] = {
		[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB
	};

	*next = position;
	if (position >= section->data.d_size)
		return 1;
	return dwarf_next_cfi(ident, &section->data, section->source == SOURCE_EH_FRAME, position,
			      next, entry);
}

static int add_cie(struct fde_index *index, struct section *section, Dwarf_Off position)
{
	const uint8_t *bytes = section->data.d_buf;
	struct cie cie = { 0 };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	/* Each FDE may have its CIE parsed again, so a long one is refused by its length alone. */
	if (position >= section->data.d_size || index->cies.count >= MAX_CIES)
		return NO_CIE;

	struct cursor length = { bytes + position, bytes + section->data.d_size, false };
	uint64_t size = cursor_fixed(&length, 4);

	if ((size == UINT32_MAX ? cursor_fixed(&length, 8) : size) > 4 * MAX_CIE_INSTRUCTIONS ||
	    next_entry(section, position, &next, &entry) || !dwarf_cfi_cie_p(&entry))
		return NO_CIE;

	size = entry.cie.initial_instructions_end - entry.cie.initial_instructions;
	if (size > MAX_CIE_INSTRUCTIONS || entry.cie.return_address_register > 127 ||
	    entry.cie.code_alignment_factor > 63 || entry.cie.data_alignment_factor < -64 ||
	    entry.cie.data_alignment_factor > 63 || !parse_augmentation(&cie, &entry.cie))
		return NO_CIE;
	cie.code_alignment = entry.cie.code_alignment_factor;
	cie.data_alignment = entry.cie.data_alignment_factor;
	cie.return_register = entry.cie.return_address_register;
	cie.instruction_bytes = size;
	memcpy(cie.instructions, entry.cie.initial_instructions, size);
	return intern_add(&index->cies, &cie, sizeof(cie));
}

static void add_fde(struct fde_index *index, const struct layout *layout, struct section *section,
		    const Dwarf_FDE *entry)
{
	if (section->last_cie == NO_CIE || entry->CIE_pointer != section->last_cie_position) {
		section->last_cie_position = entry->CIE_pointer;
		section->last_cie = add_cie(index, section, entry->CIE_pointer);
	}
	if (section->last_cie == NO_CIE || entry->start > entry->end)
		return;

	const uint8_t *bytes = section->data.d_buf;
	struct fde fde = { .cie = section->last_cie, .source = section->source };
	const struct cie *cie = fde_cie(index, &fde);
	struct cursor cursor = { entry->start, entry->end, false };
	uint64_t address = read_encoded(&cursor, cie->address_encoding);
	uint64_t size = read_encoded(&cursor, cie->address_encoding);

	if (cie->address_encoding & DW_EH_PE_pcrel)
		address += section->address + (entry->start - bytes);
	if (cie->has_augmentation)
		cursor_skip(&cursor, cursor_leb128(&cursor));
	/* Linkers leave the FDEs of discarded functions at address 0. */
	if (cursor.failed || !address || !size || size > UINT32_MAX ||
	    !layout_code_offset(layout, address, size, &fde.start))
		return;
	fde.size = size;
	fde.position = cursor.next - bytes;
	fde.instruction_bytes = cursor.end - cursor.next;
	vector_push(&index->fdes, fde);
}

static void add_section(struct fde_index *index, const struct layout *layout, enum source source,
			int fd, struct extent extent)
{
	size_t size =
		file_cut_at_hole(fd, extent.offset, MIN(extent.size, MAX_UNWIND_SECTION_BYTES));
	/* The slack is for libdw, which can read a number just past a section that is cut short. */
	auto_mem uint8_t *bytes = xcalloc(size + 16, 1);
	ssize_t got = pread(fd, bytes, size, extent.offset);
	struct section section = { .source = source,
				   .data = { .d_buf = bytes, .d_size = MAX(got, 0) },
				   .address = extent.address,
				   .last_cie = NO_CIE };
	Dwarf_Off position = 0, next;
	Dwarf_CFI_Entry entry;

	index->sources[source].fd = fd;
	index->sources[source].offset = extent.offset;
	for (int entries = 0; entries < 2 * MAX_FDES && index->fdes.size < MAX_FDES; entries++) {
		int result = next_entry(&section, position, &next, &entry);

		if (result > 0 || next <= position)
			break;
		if (!result && !dwarf_cfi_cie_p(&entry))
			add_fde(index, layout, &section, &entry.fde);
		position = next;
	}
}

/* Moves a compressed section into a file of its own, so that it reads like any other. */
static int uncompress_section(int fd, struct extent *extent)
{
	if (extent->size < sizeof(Elf64_Chdr) || extent->size > MAX_UNWIND_SECTION_BYTES ||
	    file_cut_at_hole(fd, extent->offset, extent->size) < extent->size)
		return -1;

	auto_mem Elf64_Chdr *packed = xmalloc(extent->size);

	if (pread(fd, packed, extent->size, extent->offset) != (ssize_t)extent->size ||
	    packed->ch_type != ELFCOMPRESS_ZLIB || packed->ch_size > MAX_UNWIND_SECTION_BYTES ||
	    packed->ch_size > ALWAYS_UNPACKED_BYTES + MAX_PACKING_RATIO * extent->size)
		return -1;

	uLongf size = packed->ch_size;
	auto_mem Bytef *bytes = xmalloc(size);
	auto_close int copy = memfd_create("debug_frame", MFD_CLOEXEC);

	if (uncompress(bytes, &size, (Bytef *)(packed + 1), extent->size - sizeof(*packed)) ||
	    write(copy, bytes, size) != (ssize_t)size)
		return -1;
	*extent = (struct extent){ .size = size };
	return take_fd(copy);
}

static bool add_debug_frame(struct fde_index *index, const struct layout *layout,
			    const struct layout *holder, int fd)
{
	struct extent extent = holder->debug_frame;

	if (!extent.size)
		return false;
	if (holder->debug_frame_compressed) {
		fd = index->uncompressed_fd = uncompress_section(fd, &extent);
		index->uncompressed_bytes = fd >= 0 ? extent.size : 0;
	}
	if (fd >= 0)
		add_section(index, layout, SOURCE_DEBUG_FRAME, fd, extent);
	return true;
}

static int compare_fdes(const void *left, const void *right)
{
	const struct fde *a = left, *b = right;

	return compare_numbers(a->start, b->start) ?: compare_numbers(a->source, b->source);
}

void fde_index_read(struct fde_index *index, const struct layout *layout, int fd, int debug_fd)
{
	*index = (struct fde_index){ .cies = INTERN_FIXED(struct cie), .uncompressed_fd = -1 };
	if (layout->eh_frame.size)
		add_section(index, layout, SOURCE_EH_FRAME, fd, layout->eh_frame);

	/* Go's .debug_frame knows nothing of its frame pointers or its switches between stacks. */
	if (!layout->is_go && !add_debug_frame(index, layout, layout, fd) && debug_fd >= 0) {
		struct layout debug_layout;

		layout_read(&debug_layout, debug_fd);
		add_debug_frame(index, layout, &debug_layout, debug_fd);
		layout_deinit(&debug_layout);
	}

	size_t kept = 0;
	uint64_t end = 0;

	vector_sort(&index->fdes, compare_fdes);
	vector_for_each(fde, &index->fdes) {
		if (fde->start >= end) {
			end = fde->start + fde->size;
			index->fdes.items[kept++] = *fde;
		}
	}
	index->fdes.size = index->fdes.capacity = kept;
	index->fdes.items = xreallocarray(index->fdes.items, kept, sizeof(struct fde));
}

void fde_index_deinit(struct fde_index *index)
{
	vector_deinit(&index->fdes);
	intern_deinit(&index->cies);
	cleanup_fd(&index->uncompressed_fd);
}

size_t fde_index_search(const struct fde_index *index, uint64_t offset)
{
	const struct fde *fdes = index->fdes.items;

	return partition_point(i, 0, index->fdes.size, fdes[i].start + fdes[i].size <= offset);
}

const struct cie *fde_cie(const struct fde_index *index, const struct fde *fde)
{
	return intern_key(&index->cies, fde->cie, NULL);
}

static bool holds(const struct fde_reader *reader, const struct fde *fde)
{
	return reader->bytes.size && fde->source == reader->source &&
	       fde->position >= reader->position &&
	       fde->position - reader->position + fde->instruction_bytes <= reader->bytes.size;
}

const uint8_t *fde_read_instructions(struct fde_reader *reader, const struct fde *fde)
{
	if (!holds(reader, fde)) {
		size_t wanted = MAX(fde->instruction_bytes, READ_AHEAD_BYTES);

		vector_reserve(&reader->bytes, wanted);

		ssize_t got =
			pread(reader->index->sources[fde->source].fd, reader->bytes.items, wanted,
			      reader->index->sources[fde->source].offset + fde->position);

		reader->bytes.size = MAX(got, 0);
		reader->source = fde->source;
		reader->position = fde->position;
	}
	return holds(reader, fde) ? reader->bytes.items + (fde->position - reader->position) : NULL;
}
