/* Two functions take 10,000 turns each, and every turn is one getppid and one page fault. */
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static KEEP void even_turn(volatile char *page)
{
	*page = (char)getppid();
}

static KEEP void odd_turn(volatile char *page)
{
	*page = (char)getppid();
}

int main(void)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < 20000; i++) {
		(i % 2 ? odd_turn : even_turn)(page);
		madvise(page, 1, MADV_DONTNEED);
	}
	return 0;
}
