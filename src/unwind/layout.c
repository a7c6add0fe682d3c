#include "unwind/layout.h"

#include <sys/param.h>

#include "arch.h"
#include "base/alloc.h"
#include "elf/go_binary.h"

/* A C library has less code than this. */
#define LARGE_CODE_BYTES (4u << 20)
#define MOST_CODE_PER_CFI_BYTE 32

static struct extent extent_of(const Elf64_Shdr *section)
{
	if (!section || section->sh_type == SHT_NOBITS ||
	    section->sh_offset + section->sh_size < section->sh_offset)
		return (struct extent){ 0 };
	return (struct extent){ section->sh_offset, section->sh_size, section->sh_addr };
}

struct extent layout_section(const struct elf_file *elf, const char *name)
{
	return extent_of(elf_file_section_named(elf, name));
}

/* Returns the size of all the code. */
static uint64_t read_segments(struct layout *layout, const struct elf_file *elf)
{
	uint64_t total = 0;

	vector_for_each(segment, &elf->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    segment->p_offset >= elf->size)
			continue;

		uint64_t size = MIN(segment->p_filesz, elf->size - segment->p_offset);

		vector_push(&layout->code,
			    (struct extent){ segment->p_offset, size, segment->p_vaddr });
		total += size;
	}
	return total;
}

static void find_text(struct layout *layout, const struct elf_file *elf)
{
	vector_for_each(code, &layout->code) {
		uint64_t start = UINT64_MAX, end = 0;

		vector_for_each(section, &elf->sections) {
			uint64_t skipped = section->sh_offset - code->offset;

			if (!(section->sh_flags & SHF_EXECINSTR) || skipped >= code->size)
				continue;
			start = MIN(start, skipped);
			end = MAX(end, skipped + MIN(section->sh_size, code->size - skipped));
		}
		vector_push(&layout->text,
			    start < end ? (struct extent){ code->offset + start, end - start,
							   code->address + start }
					: *code);
	}
}

void layout_init(struct layout *layout, const struct elf_file *elf)
{
	static const char *const plain_plts[] = { ".plt.got", ".plt.sec", ".iplt" };

	*layout = (struct layout){ 0 };
	if (!elf || !elf->is_64_bit || elf->machine != (ARCH_X86_64 ? EM_X86_64 : EM_AARCH64))
		return;
	layout->elf = elf;
	layout->is_go = go_binary_is_go(elf);

	uint64_t code_bytes = read_segments(layout, elf);

	layout->lacks_libc = code_bytes > LARGE_CODE_BYTES && !layout->is_go &&
			     elf_file_section_of_type(elf, SHT_GNU_verneed);
	layout->is_large_without_cfi =
		code_bytes > LARGE_CODE_BYTES &&
		layout_section(elf, ".eh_frame").size < code_bytes / MOST_CODE_PER_CFI_BYTE;
	find_text(layout, elf);
	layout_code_offset(layout, elf->entry, 1, &layout->entry);
	layout->lazy_plt = layout_section(elf, ".plt");
	for (size_t i = 0; i < ARRAY_SIZE(plain_plts); i++)
		layout->plain_plts[i] = layout_section(elf, plain_plts[i]);
	layout->init = layout_section(elf, ".init");
	layout->fini = layout_section(elf, ".fini");
}

void layout_deinit(struct layout *layout)
{
	vector_deinit(&layout->code);
	vector_deinit(&layout->text);
}
