#include "elf/eh_frame_hdr.h"

#include <dwarf.h>

struct eh_frame_hdr eh_frame_hdr_find(const struct elf_file *elf)
{
	const Elf64_Phdr *segment = elf_file_segment_of_type(elf, PT_GNU_EH_FRAME);
	struct {
		uint8_t version, pointer_encoding, count_encoding, table_encoding;
		int32_t eh_frame;
		uint32_t count;
	} start;

	if (!segment || !elf_file_read(elf, segment->p_offset, &start, sizeof(start)) ||
	    start.version != 1 || start.pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		return (struct eh_frame_hdr){ 0 };

	struct eh_frame_hdr header = { .address = segment->p_vaddr,
				       .eh_frame_address = segment->p_vaddr + 4 + start.eh_frame,
				       .table_offset = segment->p_offset + sizeof(start) };
	uint64_t size = start.count * sizeof(struct eh_frame_hdr_entry);

	if (start.count_encoding == DW_EH_PE_udata4 &&
	    start.table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
	    sizeof(start) + size <= segment->p_filesz &&
	    elf_file_holds(elf, header.table_offset, size))
		header.count = start.count;
	return header;
}

bool eh_frame_hdr_read(const struct elf_file *elf, const struct eh_frame_hdr *header, size_t first,
		       size_t count, struct eh_frame_hdr_entry *entries)
{
	return elf_file_read(elf, header->table_offset + first * sizeof(*entries), entries,
			     count * sizeof(*entries));
}
