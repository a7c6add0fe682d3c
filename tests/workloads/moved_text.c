/* Moves an anonymous copy over its own code, as is done to get it onto huge pages, and works. */
#include "spin.h"
#include <err.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The program comes first. */
static int move_text(struct dl_phdr_info *program, size_t size __attribute__((unused)),
		     void *unused __attribute__((unused)))
{
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		size_t skew = segment->p_vaddr % getpagesize(), length = segment->p_memsz + skew;
		char *text = (char *)(program->dlpi_addr + segment->p_vaddr - skew);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;

		void *copy = mmap(NULL, length, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (copy == MAP_FAILED ||
		    mprotect(memcpy(copy, text, length), length, PROT_READ | PROT_EXEC) ||
		    mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, text) == MAP_FAILED)
			err(1, "cannot move the code");
	}
	return 1;
}

static KEEP void after_move(void)
{
	SPIN(100);
}

int main(void)
{
	dl_iterate_phdr(move_text, NULL);
	after_move();
	return 0;
}
