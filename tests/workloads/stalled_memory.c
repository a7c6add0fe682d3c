/* For LD_PRELOAD: reads of any /proc/PID/mem wait for as long as the file $STALL exists. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
	const char *stall = getenv("STALL");
	char link[32], path[64] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (stall && readlink(link, path, sizeof(path) - 1) > 0 && strstr(path, "/mem") &&
	    strstr(path, "/proc/")) {
		while (!access(stall, F_OK))
			usleep(10000);
	}
	return syscall(SYS_pread64, fd, buf, nbytes, offset);
}
