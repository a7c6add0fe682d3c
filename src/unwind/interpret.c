/* libdw reads CFI only from ELF, so it gets a small image with one FDE for each state of a row. */
#include "unwind/interpret.h"

#include <dwarf.h>
#include <string.h>

#include "base/alloc.h"
#include "unwind/row_states.h"
#include "unwind/translate.h"

/* The largest FDE in GCC has 20 KiB. */
#define MAX_CHUNK_INSTRUCTION_BYTES (1 << 20)
#define MAX_CHUNK_STATES 4096

typedef VECTOR(uint8_t) byte_vector;

struct image_header {
	Elf64_Ehdr elf;
	Elf64_Shdr sections[3];
	char names[16];
};

static void append(byte_vector *image, const void *bytes, size_t size)
{
	vector_resize(image, image->size + size);
	memcpy(image->items + image->size - size, bytes, size);
}

/* The state's FDE covers the one address `id + 1`. */
static void append_state(byte_vector *image, const struct intern *states, uint32_t id)
{
	size_t size;
	const struct state_head *state = intern_key(states, id, &size);
	struct __attribute__((packed)) {
		uint32_t length, id;
		uint8_t version, augmentation;
		uint8_t code_alignment, data_alignment, return_register;
	} cie = { .length = sizeof(cie) - sizeof(cie.length),
		  .version = 1,
		  .code_alignment = 1,
		  .data_alignment = state->data_alignment & 0x7f,
		  .return_register = state->return_register };
	struct __attribute__((packed)) {
		uint32_t length, cie_distance;
		uint64_t start, size;
	} fde = { .length = sizeof(fde) - sizeof(fde.length) + size - sizeof(*state),
		  .cie_distance = sizeof(cie) + sizeof(fde.length),
		  .start = id + 1,
		  .size = 1 };

	append(image, &cie, sizeof(cie));
	append(image, &fde, sizeof(fde));
	append(image, state + 1, size - sizeof(*state));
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

/* Returns the id of each state's rule in the chunk. */
static uint16_t *interpret_states(struct chunk *chunk, const struct intern *states)
{
	uint16_t *rules = xcalloc(states->count, sizeof(*rules));
	auto_vector byte_vector image = { 0 };

	vector_resize(&image, sizeof(struct image_header));
	for (uint32_t id = 0; id < states->count; id++)
		append_state(&image, states, id);
	finish_image(&image);
	elf_version(EV_CURRENT);

	Elf *elf = elf_memory((char *)image.items, image.size);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);

	for (uint32_t id = 0; id < states->count; id++) {
		auto_mem Dwarf_Frame *row = NULL;

		rules[id] = chunk_rule_id(chunk,
					  dwarf_cfi_addrframe(cfi, id + 1, &row)
						  ? (struct unwind_rule){ .kind = RULE_UNSUPPORTED }
						  : translate_row(row));
	}
	dwarf_cfi_end(cfi);
	elf_end(elf);
	return rules;
}

void interpret_fdes(struct chunk *chunk, const struct fde_index *index)
{
	struct row_states found = { .start = chunk->start,
				    .end = chunk->end,
				    .max_states = MAX_CHUNK_STATES };
	struct fde_reader reader = { .index = index };
	size_t budget = MAX_CHUNK_INSTRUCTION_BYTES;

	for (size_t i = fde_index_search(index, chunk->start);
	     i < index->fdes.size && index->fdes.items[i].start < chunk->end; i++) {
		const struct fde *fde = &index->fdes.items[i];
		const struct cie *cie = fde_cie(index, fde);

		if (cie->is_signal_frame) {
			chunk_paint_trampoline(chunk, fde->start, fde->start + fde->size);
			continue;
		}
		chunk_paint_kind(chunk, fde->start, fde->start + fde->size, RULE_UNSUPPORTED);
		if (fde->instruction_bytes > budget)
			continue;
		budget -= fde->instruction_bytes;

		const uint8_t *instructions = fde_read_instructions(&reader, fde);

		if (instructions)
			row_states_add(&found, cie, fde, instructions);
	}
	vector_deinit(&reader.bytes);

	auto_mem uint16_t *rules = interpret_states(chunk, &found.states);

	vector_for_each(row, &found.rows)
		chunk_paint_id(chunk, row->start, row->end, rules[row->state]);
	row_states_deinit(&found);
}
