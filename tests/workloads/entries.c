/* Enters the kernel all the time, by turns through a fault and a system call. Argument: ms. */
#include <stdlib.h>
#include <sys/mman.h>

#include "spin.h"

static KEEP void only_faults(volatile char *page)
{
	*page = 1;
}

static KEEP void only_calls(char *page)
{
	madvise(page, 1, MADV_DONTNEED);
}

static KEEP void take_turns(char *page)
{
	for (int i = 0; i < 200; i++) {
		only_faults(page);
		only_calls(page);
	}
}

int main(int argc, char **argv)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REPEAT_FOR(argc > 1 ? strtol(argv[1], NULL, 10) : 300, take_turns(page));
	return 0;
}
