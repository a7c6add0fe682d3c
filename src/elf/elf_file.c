#include "elf/elf_file.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "elf/holes.h"

#define MAX_SEGMENTS 256
#define MAX_SECTION_NAME_BYTES (4u << 20)
#define MAX_NOTE_BYTES (64u << 10)

bool elf_file_holds(const struct elf_file *elf, uint64_t offset, uint64_t size)
{
	if (size > MAX_SECTION_BYTES || offset > elf->size || size > elf->size - offset)
		return false;
	return file_cut_at_hole(elf->fd, offset, size) == size;
}

bool elf_file_read(const struct elf_file *elf, uint64_t offset, void *buffer, size_t size)
{
	return pread(elf->fd, buffer, size, offset) == (ssize_t)size;
}

void *elf_file_load(const struct elf_file *elf, uint64_t offset, uint64_t size)
{
	if (!elf_file_holds(elf, offset, size))
		return NULL;
	auto_mem char *bytes = xmalloc(size + 1);

	bytes[size] = '\0';
	return elf_file_read(elf, offset, bytes, size) ? take(bytes) : NULL;
}

void *elf_file_load_section(const struct elf_file *elf, const Elf64_Shdr *section, size_t limit)
{
	if (!section || section->sh_type == SHT_NOBITS || section->sh_size > limit)
		return NULL;
	return elf_file_load(elf, section->sh_offset, section->sh_size);
}

static bool read_header(struct elf_file *elf, Elf64_Ehdr *header)
{
	if (!elf_file_read(elf, elf->start, header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	elf->is_loadable = header->e_type == ET_EXEC || header->e_type == ET_DYN;
	elf->machine = header->e_machine;
	elf->is_64_bit = header->e_ident[EI_CLASS] == ELFCLASS64;
	if (header->e_ident[EI_CLASS] != ELFCLASS32)
		return elf->is_64_bit;

	Elf32_Ehdr narrow;

	memcpy(&narrow, header, sizeof(narrow));
	*header = (Elf64_Ehdr){ .e_phoff = narrow.e_phoff,
				.e_phnum = narrow.e_phnum,
				.e_shoff = narrow.e_shoff,
				.e_shnum = narrow.e_shnum,
				.e_shstrndx = narrow.e_shstrndx };
	return true;
}

static Elf64_Phdr widen_segment(const Elf32_Phdr *narrow)
{
	return (Elf64_Phdr){ .p_type = narrow->p_type,
			     .p_flags = narrow->p_flags,
			     .p_offset = narrow->p_offset,
			     .p_vaddr = narrow->p_vaddr,
			     .p_filesz = narrow->p_filesz,
			     .p_memsz = narrow->p_memsz,
			     .p_align = narrow->p_align };
}

static Elf64_Shdr widen_section(const Elf32_Shdr *narrow)
{
	return (Elf64_Shdr){ .sh_name = narrow->sh_name,
			     .sh_type = narrow->sh_type,
			     .sh_flags = narrow->sh_flags,
			     .sh_addr = narrow->sh_addr,
			     .sh_offset = narrow->sh_offset,
			     .sh_size = narrow->sh_size,
			     .sh_link = narrow->sh_link,
			     .sh_addralign = narrow->sh_addralign };
}

static void read_segments(struct elf_file *elf, const Elf64_Ehdr *header)
{
	size_t count = MIN(header->e_phnum, MAX_SEGMENTS);
	size_t size = elf->is_64_bit ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	auto_mem void *table = elf_file_load(elf, elf->start + header->e_phoff, count * size);

	for (size_t i = 0; table && i < count; i++)
		vector_push(&elf->segments, elf->is_64_bit
						    ? ((Elf64_Phdr *)table)[i]
						    : widen_segment((Elf32_Phdr *)table + i));
	vector_for_each(segment, &elf->segments)
		segment->p_offset += elf->start;
}

static void read_sections(struct elf_file *elf, const Elf64_Ehdr *header)
{
	size_t size = elf->is_64_bit ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	auto_mem void *table =
		elf_file_load(elf, elf->start + header->e_shoff, header->e_shnum * size);

	for (size_t i = 0; table && i < header->e_shnum; i++)
		vector_push(&elf->sections, elf->is_64_bit
						    ? ((Elf64_Shdr *)table)[i]
						    : widen_section((Elf32_Shdr *)table + i));
	vector_for_each(section, &elf->sections)
		section->sh_offset += elf->start;

	const Elf64_Shdr *names = elf_file_section_at(elf, header->e_shstrndx);

	elf->section_names = elf_file_load_section(elf, names, MAX_SECTION_NAME_BYTES);
	elf->section_names_size = names && elf->section_names ? names->sh_size : 0;
}

/* objcopy empties a debug file's segments. Linkers put each at the first offset that it can have.
 */
static void restore_segments(struct elf_file *elf)
{
	uint64_t end = 0;

	vector_for_each(segment, &elf->segments) {
		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_filesz != segment->p_memsz)
			segment->p_offset =
				end + (segment->p_vaddr - end) % (segment->p_align ?: 1);
		segment->p_filesz = segment->p_memsz;
		end = segment->p_offset + segment->p_filesz;
	}
}

static struct elf_file *read_headers(int fd, uint64_t start)
{
	auto_free(elf_file) struct elf_file *elf = xcalloc(1, sizeof(*elf));
	struct stat status;
	Elf64_Ehdr header;

	elf->fd = fd;
	elf->start = start;
	if (fstat(fd, &status) < 0 || !read_header(elf, &header))
		return NULL;
	elf->size = status.st_size;
	elf->owner = status.st_uid;
	elf->entry = header.e_entry;
	read_segments(elf, &header);
	read_sections(elf, &header);

	const Elf64_Shdr *text = elf_file_section_named(elf, ".text");

	elf->lacks_code = text && text->sh_type == SHT_NOBITS;
	if (elf->lacks_code)
		restore_segments(elf);
	return take(elf);
}

struct elf_file *elf_file_new_of_any_type(int fd)
{
	return read_headers(fd, 0);
}

struct elf_file *elf_file_new(int fd)
{
	return elf_file_new_at(fd, 0);
}

struct elf_file *elf_file_new_at(int fd, uint64_t start)
{
	auto_free(elf_file) struct elf_file *elf = read_headers(fd, start);

	return elf && elf->is_loadable ? take(elf) : NULL;
}

void elf_file_free(struct elf_file *elf)
{
	if (!elf)
		return;
	vector_deinit(&elf->segments);
	vector_deinit(&elf->sections);
	free(elf->section_names);
	free(elf);
}

size_t elf_file_bytes(const struct elf_file *elf)
{
	return sizeof(*elf) + elf->segments.capacity * sizeof(Elf64_Phdr) +
	       elf->sections.capacity * sizeof(Elf64_Shdr) + elf->section_names_size;
}

bool elf_file_has_dwarf(const struct elf_file *elf)
{
	const Elf64_Shdr *section = elf_file_section_named(elf, ".debug_info")
					    ?: elf_file_section_named(elf, ".zdebug_info");

	return section && section->sh_type != SHT_NOBITS;
}

bool elf_file_is_unstripped(const struct elf_file *elf)
{
	return elf_file_section_of_type(elf, SHT_SYMTAB) && elf_file_has_dwarf(elf);
}

const Elf64_Shdr *elf_file_section_at(const struct elf_file *elf, size_t index)
{
	return index != SHN_UNDEF && index < elf->sections.size ? &elf->sections.items[index]
								: NULL;
}

const char *elf_file_section_name(const struct elf_file *elf, const Elf64_Shdr *section)
{
	if (section->sh_name >= elf->section_names_size)
		return "";
	return elf->section_names + section->sh_name;
}

const Elf64_Shdr *elf_file_section_named(const struct elf_file *elf, const char *name)
{
	for (size_t i = 0; i < elf->sections.size; i++) {
		const Elf64_Shdr *section = &elf->sections.items[i];

		if (strcmp(elf_file_section_name(elf, section), name) == 0)
			return section;
	}
	return NULL;
}

const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->sections.size; i++) {
		const Elf64_Shdr *section = &elf->sections.items[i];

		if (section->sh_type == type)
			return section;
	}
	return NULL;
}

const Elf64_Phdr *elf_file_segment_of_type(const struct elf_file *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->segments.size; i++) {
		const Elf64_Phdr *segment = &elf->segments.items[i];

		if (segment->p_type == type)
			return segment;
	}
	return NULL;
}

struct file_extent elf_file_locate(const struct elf_file *elf, uint64_t address, uint32_t flags)
{
	for (size_t i = 0; i < elf->segments.size; i++) {
		const Elf64_Phdr *segment = &elf->segments.items[i];
		uint64_t within = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    within < segment->p_filesz)
			return (struct file_extent){ segment->p_offset + within,
						     segment->p_filesz - within };
	}
	return (struct file_extent){ 0 };
}

bool elf_file_code_address(const struct elf_file *elf, uint64_t offset, uint64_t *address)
{
	vector_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    offset - segment->p_offset < segment->p_filesz) {
			*address = segment->p_vaddr + (offset - segment->p_offset);
			return true;
		}
	}
	return false;
}

struct code_segment elf_file_code_segment(const struct elf_file *elf)
{
	vector_for_each(segment, &elf->segments) {
		uint64_t lead = MIN(segment->p_vaddr % (segment->p_align ?: 1), segment->p_offset);

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			return (struct code_segment){ segment->p_offset - lead,
						      segment->p_filesz + lead,
						      segment->p_vaddr - lead };
	}
	return (struct code_segment){ 0 };
}

bool elf_file_read_address(const struct elf_file *elf, uint64_t address, void *buffer, size_t size)
{
	struct file_extent extent = elf_file_locate(elf, address, 0);

	return !elf->lacks_code && size <= extent.size &&
	       elf_file_read(elf, extent.offset, buffer, size);
}

size_t elf_file_symbol_size(const struct elf_file *elf)
{
	return elf->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

Elf64_Sym elf_file_decode_symbol(const struct elf_file *elf, const void *bytes)
{
	if (elf->is_64_bit)
		return *(const Elf64_Sym *)bytes;

	const Elf32_Sym *narrow = bytes;

	return (Elf64_Sym){ .st_name = narrow->st_name,
			    .st_info = narrow->st_info,
			    .st_shndx = narrow->st_shndx,
			    .st_value = narrow->st_value,
			    .st_size = narrow->st_size };
}

static bool find_build_id(const struct elf_file *elf, uint64_t offset, uint64_t size,
			  uint64_t alignment, char *text)
{
	size = MIN(size, MAX_NOTE_BYTES);
	alignment = alignment == 8 ? 8 : 4;
	auto_mem uint8_t *notes = elf_file_load(elf, offset, size);

	for (uint64_t at = 0; notes && at + sizeof(Elf64_Nhdr) <= size;) {
		const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);
		uint64_t value = roundup(at + sizeof(*note) + note->n_namesz, alignment);

		if (value + note->n_descsz > size)
			break;
		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(note + 1, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0 &&
		    note->n_descsz <= MAX_BUILD_ID_BYTES) {
			for (size_t i = 0; i < note->n_descsz; i++)
				snprintf(text + 2 * i, 3, "%02x", notes[value + i]);
			return true;
		}
		at = roundup(value + note->n_descsz, alignment);
	}
	return false;
}

void elf_file_build_id(const struct elf_file *elf, char text[BUILD_ID_TEXT_SIZE])
{
	/* The section first: a debug file's segments need not describe its contents. */
	const Elf64_Shdr *section = elf_file_section_named(elf, ".note.gnu.build-id");

	text[0] = '\0';
	if (section && section->sh_type == SHT_NOTE &&
	    find_build_id(elf, section->sh_offset, section->sh_size, section->sh_addralign, text))
		return;
	for (size_t i = 0; i < elf->segments.size; i++) {
		const Elf64_Phdr *segment = &elf->segments.items[i];

		if (segment->p_type == PT_NOTE &&
		    find_build_id(elf, segment->p_offset, segment->p_filesz, segment->p_align,
				  text))
			return;
	}
}
