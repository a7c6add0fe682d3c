/* replay TARGET FILE...: runs a target without libFuzzer, and lists the files that it understood.
 */
#include <err.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "targets.h"

int main(int argc, char **argv)
{
	fuzz_target *target = target_named(argv[1]);

	for (int i = 2; i < argc; i++) {
		auto_close int fd = open(argv[i], O_RDONLY);
		off_t size = lseek(fd, 0, SEEK_END);
		auto_mem uint8_t *data = size < 0 ? NULL : xmalloc(size);

		if (!data || pread(fd, data, size, 0) != size)
			err(1, "%s", argv[i]);
		if (target(data, size))
			puts(argv[i]);
	}
	return 0;
}
