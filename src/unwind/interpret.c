/*
 * libdw trusts what it interprets: a register's number sets the size of an allocation. So it never
 * sees the file. It gets a small image of our own, with just one chunk's FDEs, each checked first.
 */
#include "unwind/interpret.h"

#include <dwarf.h>
#include <sys/param.h>

#include "unwind/cursor.h"
#include "unwind/translate.h"

#define MAX_FDE_BYTES (1 << 17)
#define MAX_REGISTER 127
#define MAX_REMEMBERED_STATES 16
/* Remembering a state copies it, which is as slow as running this many bytes. */
#define REMEMBER_WORK 32
/* An FDE this cheap does not count against its file, however many there are. */
#define FREE_WORK 4096

typedef VECTOR(uint8_t) byte_vector;

struct image_header {
	Elf64_Ehdr elf;
	Elf64_Shdr sections[3];
	char names[16];
};

struct effort {
	uint64_t rows, per_row;
	int remembered;
};

/* r: a register, n: a number, b: a block, and a digit: that many bytes of a new row's distance. */
static const char *operands_of(uint8_t opcode)
{
	static const char *const operands[] = {
		[DW_CFA_nop] = "",
		[DW_CFA_advance_loc1] = "1",
		[DW_CFA_advance_loc2] = "2",
		[DW_CFA_advance_loc4] = "4",
		[DW_CFA_offset_extended] = "rn",
		[DW_CFA_restore_extended] = "r",
		[DW_CFA_undefined] = "r",
		[DW_CFA_same_value] = "r",
		[DW_CFA_register] = "rr",
		[DW_CFA_remember_state] = "",
		[DW_CFA_restore_state] = "",
		[DW_CFA_def_cfa] = "rn",
		[DW_CFA_def_cfa_register] = "r",
		[DW_CFA_def_cfa_offset] = "n",
		[DW_CFA_def_cfa_expression] = "b",
		[DW_CFA_expression] = "rb",
		[DW_CFA_offset_extended_sf] = "rn",
		[DW_CFA_def_cfa_sf] = "rn",
		[DW_CFA_def_cfa_offset_sf] = "n",
		[DW_CFA_val_offset] = "rn",
		[DW_CFA_val_offset_sf] = "rn",
		[DW_CFA_val_expression] = "rb",
		[DW_CFA_AARCH64_negate_ra_state] = ARCH_ARM64 ? "" : NULL,
		[DW_CFA_GNU_args_size] = "n",
		[DW_CFA_GNU_negative_offset_extended] = "rn",
		[DW_CFA_advance_loc - 1] = NULL,
	};

	switch (opcode & 0xc0) {
	case DW_CFA_advance_loc:
		return "0";
	case DW_CFA_offset:
		return "n";
	case DW_CFA_restore:
		return "";
	default:
		return operands[opcode];
	}
}

/* Whether libdw can run the instructions in little memory. Adds up what that takes. */
static bool check_instructions(const uint8_t *bytes, size_t size, struct effort *effort)
{
	struct cursor cursor = { bytes, bytes + size, false };

	effort->per_row += size;
	while (cursor.next < cursor.end && !cursor.failed) {
		uint8_t opcode = cursor_fixed(&cursor, 1);
		const char *operand = operands_of(opcode);

		if (opcode == DW_CFA_remember_state)
			effort->per_row += REMEMBER_WORK;
		effort->remembered +=
			(opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
		if (!operand || effort->remembered < 0 ||
		    effort->remembered > MAX_REMEMBERED_STATES)
			return false;

		for (; *operand; operand++) {
			if (*operand <= '9') {
				cursor_skip(&cursor, *operand - '0');
				effort->rows++;
				continue;
			}

			uint64_t value = cursor_leb128(&cursor);

			if ((*operand == 'r' && value > MAX_REGISTER) ||
			    (*operand == 'b' && (value > 255 || !cursor_skip(&cursor, value))))
				return false;
		}
	}
	return !cursor.failed;
}

static void append(byte_vector *image, const void *bytes, size_t size)
{
	vector_resize(image, image->size + size);
	memcpy(image->items + image->size - size, bytes, size);
}

/* Writes the FDE after a CIE of its own, with file offsets for addresses. */
static void append_fde(byte_vector *image, const struct cie *cie, const struct fde *fde,
		       const uint8_t *instructions)
{
	struct __attribute__((packed)) {
		uint32_t length, id;
		uint8_t version;
		char augmentation[3];
		uint8_t code_alignment, data_alignment, return_register;
		uint8_t augmentation_bytes, address_encoding;
	} cie_head = { .length = sizeof(cie_head) - 4 + cie->instruction_bytes,
		       .version = 1,
		       .augmentation = "zR",
		       .code_alignment = cie->code_alignment,
		       .data_alignment = cie->data_alignment & 0x7f,
		       .return_register = cie->return_register,
		       .augmentation_bytes = 1,
		       .address_encoding = DW_EH_PE_udata8 };
	struct __attribute__((packed)) {
		uint32_t length, cie_distance;
		uint64_t start, size;
		uint8_t augmentation_bytes;
	} fde_head = { sizeof(fde_head) - 4 + fde->instruction_bytes, cie_head.length + 8,
		       fde->start, fde->size, 0 };

	append(image, &cie_head, sizeof(cie_head));
	append(image, cie->instructions, cie->instruction_bytes);
	append(image, &fde_head, sizeof(fde_head));
	append(image, instructions, fde->instruction_bytes);
}

static void finish_image(byte_vector *image)
{
	const struct image_header header = {
		.elf = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				      EV_CURRENT },
			 .e_type = ET_DYN,
			 .e_machine = ARCH_X86_64 ? EM_X86_64 : EM_AARCH64,
			 .e_version = EV_CURRENT,
			 .e_shoff = offsetof(struct image_header, sections),
			 .e_ehsize = sizeof(Elf64_Ehdr),
			 .e_shentsize = sizeof(Elf64_Shdr),
			 .e_shnum = 3,
			 .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct image_header, names),
				 .sh_size = sizeof(header.names) },
		.sections[2] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_offset = sizeof(header),
				 .sh_size = image->size - sizeof(header) },
		.names = "\0.eh_frame",
	};

	memcpy(image->items, &header, sizeof(header));
}

static void paint_rows(struct chunk *chunk, Dwarf_CFI *cfi, const struct fde *fde)
{
	uint64_t offset = MAX(fde->start, chunk->start);
	uint64_t end = MIN(fde->start + fde->size, chunk->end);

	while (offset < end) {
		auto_mem Dwarf_Frame *row = NULL;
		Dwarf_Addr row_end;

		if (dwarf_cfi_addrframe(cfi, offset, &row))
			return;
		dwarf_frame_info(row, NULL, &row_end, NULL);
		if (row_end <= offset)
			return;
		chunk_paint(chunk, offset, MIN(row_end, end), translate_row(row));
		offset = row_end;
	}
}

void interpret_fdes(struct chunk *chunk, const struct fde_index *index, int64_t *budget)
{
	auto_vector byte_vector image = { 0 };
	auto_vector byte_vector instructions = { 0 };
	auto_vector VECTOR(const struct fde *) accepted = { 0 };
	int64_t chunk_budget = MAX_CHUNK_WORK;

	vector_resize(&image, sizeof(struct image_header));
	for (size_t i = fde_index_search(index, chunk->start);
	     i < index->fdes.size && index->fdes.items[i].start < chunk->end; i++) {
		const struct fde *fde = &index->fdes.items[i];
		const struct cie *cie = fde_cie(index, fde);
		struct effort effort = { .rows = 1 };

		chunk_paint_kind(chunk, fde->start, fde->start + fde->size,
				 cie->is_signal_frame ? RULE_SIGNAL : RULE_UNSUPPORTED);
		if (cie->is_signal_frame || fde->instruction_bytes > MAX_FDE_BYTES ||
		    fde->instruction_bytes > chunk_budget)
			continue;
		chunk_budget -= fde->instruction_bytes;
		vector_resize(&instructions, fde->instruction_bytes);
		if (!fde_read_instructions(index, fde, instructions.items) ||
		    !check_instructions(cie->instructions, cie->instruction_bytes, &effort) ||
		    effort.remembered ||
		    !check_instructions(instructions.items, instructions.size, &effort))
			continue;

		int64_t work = effort.rows * effort.per_row / 2;

		if (work > chunk_budget || (work > FREE_WORK && work > *budget))
			continue;
		chunk_budget -= work;
		*budget -= work > FREE_WORK ? work : 0;
		append_fde(&image, cie, fde, instructions.items);
		vector_push(&accepted, fde);
	}
	if (!accepted.size)
		return;

	finish_image(&image);
	elf_version(EV_CURRENT);

	Elf *elf = elf_memory((char *)image.items, image.size);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);

	vector_for_each(fde, &accepted)
		paint_rows(chunk, cfi, *fde);
	dwarf_cfi_end(cfi);
	elf_end(elf);
}
