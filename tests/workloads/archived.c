/*
 * With -DNAME, a library that needs no relocation. Otherwise, usage: archived ARCHIVE OFFSET...
 * maps each such library from where it lies in the archive, and runs it.
 */
#include "spin.h"

#ifdef NAME

static KEEP void NAME(void)
{
	BURN(600000);
}

void entry(void);

void entry(void)
{
	NAME();
}

#else

#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static KEEP void run_member(int fd, off_t start)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(fd, &header, sizeof(header), start) != sizeof(header))
		err(1, "cannot read the library");
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (pread(fd, &segment, sizeof(segment),
			  start + header.e_phoff + i * sizeof(segment)) != sizeof(segment) ||
		    segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;

		char *code = mmap(NULL, segment.p_filesz, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
				  start + segment.p_offset);

		if (code == MAP_FAILED)
			err(1, "mmap");
		REPEAT_FOR(200, ((void (*)(void))(code + header.e_entry - segment.p_vaddr))());
	}
}

int main(int argc, char **argv)
{
	int fd = open(argv[1], O_RDONLY);

	for (int i = 2; i < argc; i++)
		run_member(fd, strtol(argv[i], NULL, 0));
	return 0;
}

#endif
