#include "published/go_labels.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define BUILD_INFO_MAGIC "\xff Go buildinf:"
#define STRINGS_ARE_INLINE 2

struct build_info {
	char magic[14];
	uint8_t pointer_size, flags;
	uint64_t version_address, modules_address; /* before Go 1.18 */
	uint8_t version_length;
	char version[31];
};

unsigned int go_minor_version(const struct elf_file *elf)
{
	const Elf64_Shdr *section = elf_file_section_named(elf, ".go.buildinfo");
	struct build_info info = { 0 };
	uint64_t text;

	if (!section || !elf->is_64_bit ||
	    !elf_file_read(elf, section->sh_offset, &info,
			   MIN(section->sh_size, sizeof(info) - 1)) ||
	    memcmp(info.magic, BUILD_INFO_MAGIC, sizeof(info.magic)) != 0)
		return 0;
	if (!(info.flags & STRINGS_ARE_INLINE) &&
	    !(elf_file_read_address(elf, info.version_address, &text, sizeof(text)) &&
	      elf_file_read_address(elf, text, info.version, strlen("go1.17"))))
		return 0;
	return starts_with(info.version, "go1.") ? strtoul(info.version + strlen("go1."), NULL, 10)
						 : 0;
}

struct go_label_layout go_label_layout(unsigned int minor)
{
	static const struct go_label_layout layouts[NEWEST_GO_WITH_LABELS + 1] = {
		[17 ... 20] = { 192, 360, false }, [21 ... 22] = { 192, 344, false },
		[23] = { 192, 352, false },	   [24] = { 192, 352, true },
		[25] = { 184, 344, true },	   [26] = { 184, 352, true },
	};

	return layouts[minor <= NEWEST_GO_WITH_LABELS ? minor : 0];
}
