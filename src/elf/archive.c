#include "elf/archive.h"

#include <string.h>
#include <sys/param.h>

/* A member starts at a page, or it could not be mapped. So no archive's format matters. */
#define MEMBER_ALIGNMENT 4096
/* From a library's start to its code. */
#define MAX_DISTANCE (64u << 20)

static bool reaches(const struct elf_file *elf, uint64_t offset)
{
	vector_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_LOAD && offset < segment->p_offset + segment->p_filesz)
			return true;
	}
	return false;
}

struct elf_file *archive_find_elf(int fd, uint64_t offset)
{
	struct elf_file *whole = elf_file_new(fd);
	uint64_t lowest = offset - MIN(offset, MAX_DISTANCE);
	char magic[SELFMAG];

	if (whole && reaches(whole, offset))
		return whole;
	for (uint64_t start = offset - offset % MEMBER_ALIGNMENT; start > lowest;
	     start -= MEMBER_ALIGNMENT) {
		if (pread(fd, magic, SELFMAG, start) != SELFMAG ||
		    memcmp(magic, ELFMAG, SELFMAG) != 0)
			continue;

		auto_free(elf_file) struct elf_file *member = elf_file_new_at(fd, start);

		if (!member || !reaches(member, offset))
			break;
		elf_file_free(whole);
		return take(member);
	}
	return whole;
}
