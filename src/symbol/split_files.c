#include "symbol/split_files.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "base/alloc.h"

#define MAX_GATHERED_BYTES (512u << 20)

int split_files_gather(const struct object_file *object, const struct wanted_split_file *wanted,
		       size_t count)
{
	if (!count)
		return -1;

	auto_close int all = memfd_create("dwo", MFD_CLOEXEC);
	auto_mem struct split_files_header *header = xcalloc(1, sizeof(*header));
	const struct binary_origin origin = { object->path, object->root_fd };
	uint64_t end = sizeof(*header);

	header->magic = SPLIT_FILES_MAGIC;
	for (size_t i = 0; all >= 0 && i < MIN(count, MAX_SPLIT_FILES); i++) {
		struct held_file file = debug_file_find_split(object->elf, &origin,
							      wanted[i].directory, wanted[i].name);
		uint64_t offset = roundup(end, (uint64_t)getpagesize());

		if (file.fd >= 0 && offset + file.size <= MAX_GATHERED_BYTES &&
		    lseek(all, offset, SEEK_SET) >= 0 &&
		    sendfile(all, file.fd, &(off_t){ 0 }, file.size) == file.size &&
		    held_file_unchanged(&file)) {
			header->files[header->count++] =
				(typeof(*header->files)){ wanted[i].key, file.size, offset };
			end = offset + file.size;
		}
		held_file_close(&file);
	}
	return header->count && pwrite(all, header, sizeof(*header), 0) == sizeof(*header)
		       ? take_fd(all)
		       : -1;
}
