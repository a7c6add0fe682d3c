#include "symbol/dwarf_file.h"

#include <gelf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "elf/compressed.h"

/* The worker's limit on memory comes first. */
#define MAX_UNPACKED_BYTES (4ULL << 30)

static bool is_part(Elf *elf, Elf_Scn *section, const char *part)
{
	GElf_Shdr header;
	size_t names;
	const char *name = elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(section, &header)
				   ? elf_strptr(elf, names, header.sh_name)
				   : NULL;

	if (!name || (!starts_with(name, ".debug_") && !starts_with(name, ".zdebug_")))
		return false;
	name = strchr(name, '_') + 1;
	return !part || (starts_with(name, part) &&
			 (!name[strlen(part)] || !strcmp(name + strlen(part), ".dwo")));
}

static bool is_needed(Elf *elf, Elf_Scn *section)
{
	static const char *const needed[] = { "info",	  "abbrev",  "line",	 "str",
					      "line_str", "ranges",  "rnglists", "str_offsets",
					      "addr",	  "cu_index" };

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		if (is_part(elf, section, needed[i]))
			return true;
	}
	return false;
}

static void hide(Elf_Scn *section)
{
	GElf_Shdr header;

	if (gelf_getshdr(section, &header)) {
		header.sh_type = SHT_NOBITS;
		/* libdw goes by the names to tell whether a file is a .dwo file. */
		header.sh_name = 0;
		gelf_update_shdr(section, &header);
	}
}

void dwarf_file_release_pages(const struct dwarf_file *file)
{
	size_t size;
	char *image = file->part ? NULL : elf_rawfile(file->elf, &size);

	if (image)
		madvise(image, size, MADV_DONTNEED);
}

static bool unpack(struct dwarf_file *file, Elf_Scn *section)
{
	GElf_Shdr header;
	size_t size;

	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
		return true;
	if (gelf_getclass(file->elf) != ELFCLASS64)
		return elf_compress(section, 0, 0) >= 0;

	Elf_Data *data = elf_getdata(section, NULL);
	uint8_t *bytes = data ? compressed_section_unpack(data->d_buf, data->d_size,
							  MAX_UNPACKED_BYTES, &size)
			      : NULL;

	if (!bytes)
		return false;
	vector_push(&file->unpacked, bytes);
	data->d_buf = bytes;
	data->d_size = size;
	data->d_type = ELF_T_BYTE;
	header.sh_flags &= ~SHF_COMPRESSED;
	dwarf_file_release_pages(file);
	return gelf_update_shdr(section, &header);
}

/* Writable, since libelf then changes the headers where they are. */
static void map_part(struct dwarf_file *file, int fd, uint64_t offset, uint64_t size)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || offset >= (uint64_t)status.st_size ||
	    size > status.st_size - offset)
		return;
	size = size ?: status.st_size - offset;

	void *part = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, offset);

	if (part != MAP_FAILED)
		*file = (struct dwarf_file){ .elf = elf_memory(part, size),
					     .part = part,
					     .part_size = size };
}

/* libdw unpacks every section that it knows, so it is shown only those that we use. */
struct dwarf_file dwarf_file_open(int fd, uint64_t offset, uint64_t size)
{
	struct dwarf_file file = { 0 };

	elf_version(EV_CURRENT);
	if (fd >= 0 && offset)
		map_part(&file, fd, offset, size);
	else if (fd >= 0)
		file.elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	for (Elf_Scn *section = NULL; file.elf && (section = elf_nextscn(file.elf, section));) {
		if (!is_part(file.elf, section, NULL))
			continue;
		if (!is_needed(file.elf, section))
			hide(section);
		else if (!unpack(&file, section))
			dwarf_file_close(&file);
	}
	return file;
}

bool dwarf_file_begin(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	file->dwarf = file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
	return file->dwarf;
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	if (file->part)
		munmap(file->part, file->part_size);
	vector_for_each(bytes, &file->unpacked)
		free(*bytes);
	vector_deinit(&file->unpacked);
	*file = (struct dwarf_file){ 0 };
}

static Elf_Scn *find(const struct dwarf_file *file, const char *name)
{
	Elf_Scn *section = NULL;

	while (file->elf && (section = elf_nextscn(file->elf, section)) &&
	       !is_part(file->elf, section, name))
		;
	return section;
}

Elf_Data *dwarf_file_data(const struct dwarf_file *file, const char *name)
{
	Elf_Scn *section = find(file, name);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf ? data : NULL;
}

struct dwarf_section dwarf_file_section(const struct dwarf_file *file, const char *name)
{
	const Elf_Data *data = dwarf_file_data(file, name);

	return data ? (struct dwarf_section){ data->d_buf, data->d_size }
		    : (struct dwarf_section){ 0 };
}

void dwarf_file_hide(const struct dwarf_file *file, const char *name)
{
	Elf_Scn *section = find(file, name);

	if (section)
		hide(section);
}
