#include "unwind/layout.h"

#include <dwarf.h>
#include <elf.h>
#include <string.h>

#include "arch.h"
#include "base/alloc.h"
#include "base/cleanup.h"

#define MAX_SEGMENTS 256
#define MAX_SECTION_NAME_BYTES (1 << 20)

/*
 * The headers are read directly, not through libelf, which allocates for as many sections as a
 * file claims to have.
 */
static void *read_bytes(int fd, uint64_t offset, size_t size)
{
	auto_mem char *bytes = xcalloc(size + 1, 1);

	return pread(fd, bytes, size, offset) == (ssize_t)size ? take(bytes) : NULL;
}

static struct extent *extent_named(struct layout *layout, const char *name)
{
	const struct {
		const char *name;
		struct extent *extent;
	} wanted[] = {
		{ ".eh_frame", &layout->eh_frame },
		{ ".debug_frame", &layout->debug_frame },
		{ ".plt", &layout->lazy_plt },
		{ ".plt.got", &layout->plain_plts[0] },
		{ ".plt.sec", &layout->plain_plts[1] },
		{ ".iplt", &layout->plain_plts[2] },
		{ ".init", &layout->init },
		{ ".fini", &layout->fini },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		if (!strcmp(name, wanted[i].name))
			return wanted[i].extent;
	}
	return NULL;
}

static void read_sections(struct layout *layout, int fd, const Elf64_Ehdr *header)
{
	auto_mem Elf64_Shdr *sections =
		read_bytes(fd, header->e_shoff, header->e_shnum * sizeof(*sections));

	if (!sections || header->e_shstrndx >= header->e_shnum)
		return;

	const Elf64_Shdr *table = &sections[header->e_shstrndx];
	auto_mem char *names = table->sh_size <= MAX_SECTION_NAME_BYTES
				       ? read_bytes(fd, table->sh_offset, table->sh_size)
				       : NULL;

	for (const Elf64_Shdr *s = sections; names && s < sections + header->e_shnum; s++) {
		if (s->sh_name >= table->sh_size || s->sh_type == SHT_NOBITS ||
		    s->sh_offset + s->sh_size < s->sh_offset)
			continue;

		const char *name = names + s->sh_name;
		struct extent *extent = extent_named(layout, name);

		if (extent)
			*extent = (struct extent){ s->sh_offset, s->sh_size, s->sh_addr };
		if (extent == &layout->debug_frame)
			layout->debug_frame_compressed = s->sh_flags & SHF_COMPRESSED;
		if (strstr(name, ".gopclntab") || !strcmp(name, ".go.buildinfo"))
			layout->is_go = true;
	}
}

/* Without section headers, .eh_frame_hdr tells where .eh_frame starts. It ends by itself. */
static void find_eh_frame(struct layout *layout, int fd, const Elf64_Phdr *index,
			  const Elf64_Phdr *segments, size_t count)
{
	struct {
		uint8_t version, encoding, unused[2];
		int32_t distance;
	} start;

	if (pread(fd, &start, sizeof(start), index->p_offset) != sizeof(start) ||
	    start.encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		return;

	uint64_t address = index->p_vaddr + 4 + start.distance;

	for (const Elf64_Phdr *s = segments; s < segments + count; s++) {
		uint64_t skipped = address - s->p_vaddr;

		if (s->p_type == PT_LOAD && skipped < s->p_filesz)
			layout->eh_frame = (struct extent){ s->p_offset + skipped,
							    s->p_filesz - skipped, address };
	}
}

void layout_read(struct layout *layout, int fd)
{
	Elf64_Ehdr header;

	*layout = (struct layout){ 0 };
	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    header.e_machine != (ARCH_X86_64 ? EM_X86_64 : EM_AARCH64))
		return;
	read_sections(layout, fd, &header);

	size_t count = header.e_phnum <= MAX_SEGMENTS ? header.e_phnum : 0;
	auto_mem Elf64_Phdr *segments = read_bytes(fd, header.e_phoff, count * sizeof(*segments));

	for (const Elf64_Phdr *s = segments; segments && s < segments + count; s++) {
		if (s->p_type == PT_LOAD && s->p_flags & PF_X &&
		    s->p_offset + s->p_filesz >= s->p_offset)
			vector_push(&layout->code,
				    (struct extent){ s->p_offset, s->p_filesz, s->p_vaddr });
		if (s->p_type == PT_GNU_EH_FRAME && !layout->eh_frame.size)
			find_eh_frame(layout, fd, s, segments, count);
	}
}

void layout_deinit(struct layout *layout)
{
	vector_deinit(&layout->code);
}

bool layout_code_offset(const struct layout *layout, uint64_t address, uint64_t size,
			uint64_t *offset)
{
	vector_for_each(code, &layout->code) {
		uint64_t skipped = address - code->address;

		if (skipped < code->size && size <= code->size - skipped) {
			*offset = code->offset + skipped;
			return true;
		}
	}
	return false;
}
