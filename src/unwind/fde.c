#include "unwind/fde.h"

#include <dwarf.h>
#include <sys/param.h>

#include "unwind/text.h"

#ifdef __x86_64__
#define SIGRETURN_CODE "\x0f\x00\x00\x00\x0f\x05" /* mov $15, ...; syscall */
#else
#define SIGRETURN_CODE "\x68\x11\x80\xd2\x01\x00\x00\xd4" /* mov x8, #139; svc #0 */
#endif
#define MAX_TRAMPOLINE_BYTES 32
#define MAX_CIE_BYTES 256
#define MAX_LIST_CIES 4096
/* The largest FDE in GCC has 20 KiB. */
#define MAX_LIST_INSTRUCTION_BYTES (1u << 20)
#define ENTRY_HEADER_BYTES 20
#define USUAL_FDE_BYTES 256
/* Copying this much costs as much as a system call. */
#define MAX_SKIPPED_BYTES 4096
#define MAX_READ_BYTES (64u << 10)
#define CIE_CACHE_SLOTS 16
#define NO_CIE (-1)

struct fde_reader {
	struct fde_list *list;
	const struct frame_section *section;
	const struct layout *layout;
	VECTOR(uint8_t) window; /* what was last read from the file */
	uint64_t window_position;
	const struct fde_key *next_keys, *keys_end; /* what will be asked for */
	struct {
		uint64_t position_plus_one;
		int index;
	} cies[CIE_CACHE_SLOTS];
};

/* What CIEs and FDEs start with. */
struct entry_header {
	uint64_t size; /* of the whole entry; 0 if there is none */
	uint8_t header_size;
	bool is_cie;
	uint64_t cie_position;
};

void fde_list_deinit(struct fde_list *list)
{
	vector_deinit(&list->fdes);
	vector_deinit(&list->cies);
	vector_deinit(&list->instructions);
}

/* Neighbouring functions' FDEs mostly lie together, so one read serves many. */
static void move_window(struct fde_reader *reader, uint64_t position, size_t size)
{
	uint64_t end = position + MAX(size, USUAL_FDE_BYTES);

	for (const struct fde_key *key = reader->next_keys;
	     key < reader->keys_end && key->position >= position &&
	     key->position < MIN(end + MAX_SKIPPED_BYTES, position + MAX_READ_BYTES);
	     key++)
		end = MAX(end, (uint64_t)key->position + USUAL_FDE_BYTES);
	vector_reserve(&reader->window, end - position);

	ssize_t got = pread(reader->section->fd, reader->window.items, end - position,
			    reader->section->extent.offset + position);

	reader->window.size = MAX(got, 0);
	reader->window_position = position;
}

/* Less than `size` at the end of the section. Valid until the next call. */
static inline struct cursor fetch(struct fde_reader *reader, uint64_t position, size_t size)
{
	const struct frame_section *section = reader->section;
	const uint8_t *bytes;

	position = MIN(position, section->extent.size);
	size = MIN(size, section->extent.size - position);
	if (section->bytes) {
		bytes = section->bytes + position;
	} else {
		if (!reader->window.size || position < reader->window_position ||
		    position + size > reader->window_position + reader->window.size) {
			move_window(reader, position, size);
			size = MIN(size, reader->window.size);
		}
		bytes = reader->window.items + (position - reader->window_position);
	}
	return (struct cursor){ bytes, bytes + size, false };
}

static inline struct entry_header read_header(struct cursor cursor, bool is_eh_frame,
					      uint64_t position)
{
	uint64_t length = cursor_fixed(&cursor, 4);
	bool is_wide = length == UINT32_MAX;
	size_t length_size = is_wide ? 12 : 4, id_size = is_wide ? 8 : 4;

	if (is_wide)
		length = cursor_fixed(&cursor, 8);

	uint64_t id = is_wide ? cursor_fixed(&cursor, 8) : cursor_fixed(&cursor, 4);

	if (cursor.failed || length < id_size || length > UINT32_MAX)
		return (struct entry_header){ 0 };
	return (struct entry_header){
		.size = length_size + length,
		.header_size = length_size + id_size,
		.is_cie = id == (is_eh_frame ? 0
				 : is_wide   ? UINT64_MAX
					     : UINT32_MAX),
		.cie_position = is_eh_frame ? position + length_size - id : id,
	};
}

static inline uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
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

static bool parse_augmentation(struct cie *cie, const char *letters, struct cursor *cursor)
{
	cie->has_augmentation = letters[0] == 'z';
	if (!cie->has_augmentation)
		return !letters[0];

	uint64_t size = cursor_leb128(cursor);
	struct cursor data = { .next = cursor->next };

	cursor_skip(cursor, size);
	data.end = cursor->next;
	for (const char *letter = letters + 1; *letter; letter++) {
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

static bool parse_cie(struct cie *cie, struct cursor cursor)
{
	unsigned int version = cursor_fixed(&cursor, 1);
	const char *letters = (const char *)cursor.next;

	cursor_skip(&cursor, strnlen(letters, cursor.end - cursor.next) + 1);
	/* Version 4 says that addresses have 8 bytes and no segment. */
	if (version != 1 && version != 3 && (version != 4 || cursor_fixed(&cursor, 2) != 8))
		return false;

	uint64_t code_alignment = cursor_leb128(&cursor);
	int64_t data_alignment = cursor_signed_leb128(&cursor);
	uint64_t return_register = version == 1 ? cursor_fixed(&cursor, 1) : cursor_leb128(&cursor);

	if (cursor.failed || code_alignment > INT8_MAX || data_alignment < INT8_MIN ||
	    data_alignment > INT8_MAX || return_register > UINT8_MAX ||
	    !parse_augmentation(cie, letters, &cursor) || cursor.failed ||
	    cursor.end - cursor.next > MAX_CIE_INSTRUCTIONS)
		return false;
	cie->code_alignment = (int8_t)code_alignment;
	cie->data_alignment = (int8_t)data_alignment;
	cie->return_register = return_register;
	cie->instruction_bytes = cursor.end - cursor.next;
	memcpy(cie->instructions, cursor.next, cie->instruction_bytes);
	return true;
}

/* Through a window of its own, since a CIE lies far from most of its FDEs. */
static int add_cie(const struct fde_reader *reader, uint64_t position)
{
	struct fde_reader own = { .section = reader->section };
	struct cursor cursor = fetch(&own, position, MAX_CIE_BYTES);
	struct entry_header header = read_header(cursor, reader->section->is_eh_frame, position);
	struct cie cie = { 0 };
	bool is_good = header.is_cie && header.size <= (uint64_t)(cursor.end - cursor.next) &&
		       reader->list->cies.size < MAX_LIST_CIES &&
		       parse_cie(&cie, (struct cursor){ cursor.next + header.header_size,
							cursor.next + header.size, false });

	vector_deinit(&own.window);
	if (!is_good)
		return NO_CIE;
	vector_push(&reader->list->cies, cie);
	return (int)reader->list->cies.size - 1;
}

static inline int find_cie(struct fde_reader *reader, uint64_t position)
{
	if (position >= reader->section->extent.size)
		return NO_CIE;

	for (int i = 0; i < CIE_CACHE_SLOTS; i++) {
		if (reader->cies[i].position_plus_one == position + 1)
			return reader->cies[i].index;
	}
	memmove(reader->cies + 1, reader->cies, sizeof(reader->cies) - sizeof(*reader->cies));
	reader->cies[0].position_plus_one = position + 1;
	reader->cies[0].index = add_cie(reader, position);
	return reader->cies[0].index;
}

/* Free Pascal writes 8 bytes where 4 belong, so the upper half seems to start the address. */
static inline bool has_wide_cie_pointer(const struct fde_reader *reader, const struct cie *cie,
					struct cursor address)
{
	return !reader->section->is_eh_frame && cie->data_alignment == -4 &&
	       !cursor_fixed(&address, 4) && cursor_fixed(&address, 4);
}

/* The mark of a signal frame also stands on functions that only change stacks. */
static bool returns_from_signal(const struct fde_reader *reader, const struct fde *fde)
{
	auto_text struct text text = { .fd = reader->layout->elf->fd };
	uint64_t end = MIN(fde->end, fde->start + MAX_TRAMPOLINE_BYTES);

	text_read(&text, fde->start, end);
	end = MIN(end, text.end);
	return text_find(&text, fde->start, end, SIGRETURN_CODE) < end;
}

/* `cursor` holds the entry from its start, and is left at the instructions. */
static inline bool parse_fde(struct fde_reader *reader, uint64_t position,
			     const struct entry_header *header, struct cursor *cursor,
			     struct fde *fde)
{
	int index =
		header->size && !header->is_cie ? find_cie(reader, header->cie_position) : NO_CIE;

	if (index == NO_CIE)
		return false;
	cursor_skip(cursor, header->header_size);

	const struct cie *cie = &reader->list->cies.items[index];
	bool is_rough = has_wide_cie_pointer(reader, cie, *cursor);

	cursor_skip(cursor, is_rough ? 4 : 0);

	uint64_t address = read_encoded(cursor, cie->address_encoding);
	uint64_t size = read_encoded(cursor, cie->address_encoding);

	if (cie->address_encoding & DW_EH_PE_pcrel)
		address += reader->section->extent.address + position + header->header_size;
	if (cie->has_augmentation)
		cursor_skip(cursor, cursor_leb128(cursor));
	*fde = (struct fde){ .cie = index,
			     .is_eh_frame = reader->section->is_eh_frame,
			     .is_rough = is_rough };
	/* Linkers leave the FDEs of discarded functions at address 0. */
	if (cursor->failed || !address || !size ||
	    !layout_code_offset(reader->layout, address, size, &fde->start))
		return false;
	fde->end = fde->start + size;
	return true;
}

static void add_fde(struct fde_reader *reader, const struct fde_key *key)
{
	struct fde_list *list = reader->list;
	struct entry_header header = read_header(fetch(reader, key->position, ENTRY_HEADER_BYTES),
						 reader->section->is_eh_frame, key->position);
	bool is_too_long = list->instructions.size + header.size > MAX_LIST_INSTRUCTION_BYTES;
	size_t wanted = is_too_long ? MIN(header.size, USUAL_FDE_BYTES) : header.size;
	struct cursor cursor = fetch(reader, key->position, wanted);
	struct fde fde;

	if ((size_t)(cursor.end - cursor.next) < wanted ||
	    !parse_fde(reader, key->position, &header, &cursor, &fde) || fde.start != key->start)
		return;
	fde.is_too_long = is_too_long;
	fde.is_trampoline =
		list->cies.items[fde.cie].is_signal_frame && returns_from_signal(reader, &fde);
	if (!is_too_long) {
		fde.instructions = list->instructions.size;
		fde.instruction_bytes = cursor.end - cursor.next;
		list->instructions.size += fde.instruction_bytes;
		if (list->instructions.size > list->instructions.capacity)
			vector_reserve(&list->instructions, list->instructions.size);
		memcpy(list->instructions.items + fde.instructions, cursor.next,
		       fde.instruction_bytes);
	}
	vector_push(&list->fdes, fde);
}

void fde_list_read(struct fde_list *list, const struct frame_section *section,
		   const struct layout *layout, const struct fde_key *keys, size_t count)
{
	struct fde_reader reader = {
		.list = list, .section = section, .layout = layout, .keys_end = keys + count
	};

	vector_reserve(&list->fdes, list->fdes.size + count);
	vector_reserve(&list->instructions, list->instructions.size + count * 64);
	for (size_t i = 0; i < count; i++) {
		reader.next_keys = &keys[i + 1];
		add_fde(&reader, &keys[i]);
	}
	vector_deinit(&reader.window);
}

void fde_keys_scan(fde_keys *keys, const struct frame_section *section, const struct layout *layout,
		   size_t limit)
{
	auto_fde_list struct fde_list list = { 0 };
	struct fde_reader reader = { .list = &list, .section = section, .layout = layout };
	uint64_t position = 0;

	for (size_t entries = 0; entries < 2 * limit && keys->size < limit; entries++) {
		struct entry_header header =
			read_header(fetch(&reader, position, ENTRY_HEADER_BYTES),
				    section->is_eh_frame, position);
		struct cursor cursor = fetch(&reader, position, header.size);
		struct fde fde;

		if (!header.size || header.size > section->extent.size - position)
			break;
		if (list.cies.size == MAX_LIST_CIES) {
			list.cies.size = 0;
			memset(reader.cies, 0, sizeof(reader.cies));
		}
		if (parse_fde(&reader, position, &header, &cursor, &fde))
			vector_push(keys, (struct fde_key){ fde.start, position });
		position += header.size;
	}
}
