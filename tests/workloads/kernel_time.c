/* 150 ms each of system calls, page faults and work in user space. */
#include "spin.h"
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define BYTES (1 << 20)

static KEEP void read_zeros(int fd, char *memory)
{
	if (read(fd, memory, BYTES) < 0)
		err(1, "read");
}

static KEEP void touch_pages(volatile char *memory)
{
	for (int i = 0; i < BYTES; i += 4096)
		memory[i] = 1;
}

static KEEP void drop_pages(char *memory)
{
	madvise(memory, BYTES, MADV_DONTNEED);
}
static KEEP void compute(void)
{
	SPIN(150);
}

int main(void)
{
	char *memory =
		mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = open("/dev/zero", O_RDONLY);

	if (memory == MAP_FAILED || fd < 0)
		err(1, "cannot prepare");
	REPEAT_FOR(150, read_zeros(fd, memory));
	REPEAT_FOR(150, drop_pages(memory), touch_pages(memory));
	compute();
	return 0;
}
