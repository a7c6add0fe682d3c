/* Known numbers of system calls, page faults, stores and sleeps, each from its own function. */
#include "spin.h"
#include <err.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

volatile long watched;

static KEEP void call_often(void)
{
	for (int i = 0; i < 3000; i++)
		syscall(SYS_getppid);
}

static KEEP void call_seldom(void)
{
	for (int i = 0; i < 1000; i++)
		syscall(SYS_getppid);
}

static KEEP void touch_pages(void)
{
	const long page = getpagesize(), bytes = 2000 * page;
	char *memory = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, bytes, MADV_NOHUGEPAGE);
	for (long i = 0; i < bytes; i += page)
		((volatile char *)memory)[i] = 1;
}

static KEEP void store(void)
{
	for (int i = 0; i < 500; i++)
		watched = i;
}

static KEEP void nap(void)
{
	for (int i = 0; i < 20; i++)
		usleep(1000);
}

int main(void)
{
	call_often();
	call_seldom();
	touch_pages();
	store();
	nap();
	return 0;
}
