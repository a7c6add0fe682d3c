/* usage: dead_ends zero|protected. Spins on a stack whose walk ends early. */
#include "spin.h"
#include <err.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

KEEP void work(void);

void work(void)
{
	SPIN(200);
}

/* Calls work() with a frame pointer of zero. */
void first_frame(void);
__asm__(".text; .type first_frame, @function\n"
	"first_frame: push %rbp; xor %ebp, %ebp; call work; pop %rbp; ret\n"
	".size first_frame, . - first_frame");

/* Makes the page of its own return address unreadable. Its callees run well below that. */
static KEEP void hide_caller(void)
{
	char gap[1 << 14];
	uintptr_t size = getpagesize();
	void *page = (void *)(((uintptr_t)__builtin_dwarf_cfa() - sizeof(void *)) & -size);

	__asm__ volatile("" : : "r"(gap) : "memory");
	if (mprotect(page, size, PROT_NONE))
		err(1, "mprotect");
	work();
	mprotect(page, size, PROT_READ | PROT_WRITE);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "zero"))
		first_frame();
	else
		hide_caller();
	return 0;
}
