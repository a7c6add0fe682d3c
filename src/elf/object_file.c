#include "elf/object_file.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "elf/archive.h"

static bool is_our_root(int fd)
{
	struct statx ours, its;

	return !statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) &&
	       !statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &its) &&
	       ours.stx_mnt_id == its.stx_mnt_id && ours.stx_ino == its.stx_ino;
}

/* All of it now, while the program's root directory is open. */
static void find_debug_files(struct object_file *object, const struct binary_origin *origin)
{
	if (!elf_file_is_unstripped(object->elf))
		object->debug = debug_file_find(object->elf, origin);

	int fd = object->debug.file.fd;
	auto_free(elf_file) struct elf_file *debug = fd >= 0 ? elf_file_new(fd) : NULL;

	object->debug_has_dwarf = debug && elf_file_has_dwarf(debug);

	const struct elf_file *dwarf = elf_file_has_dwarf(object->elf) ? object->elf
				       : object->debug_has_dwarf       ? debug
								       : NULL;

	if (dwarf)
		object->shared_dwarf = debug_file_find_shared(dwarf, origin);
	/* All split DWARF has that section, and little else does. */
	if (!dwarf || object->shared_dwarf.fd >= 0 || !elf_file_section_named(dwarf, ".debug_addr"))
		return;
	object->shared_dwarf = debug_file_find_package(object->elf, origin);
	if (origin->root_fd >= 0 && !is_our_root(origin->root_fd))
		object->root_fd = fcntl(origin->root_fd, F_DUPFD_CLOEXEC, 0);
}

struct object_file *object_file_open(int fd, const struct binary_origin *origin)
{
	return object_file_open_mapped(fd, origin, 0);
}

struct object_file *object_file_open_mapped(int fd, const struct binary_origin *origin,
					    uint64_t offset)
{
	struct object_file *object = xmalloc(sizeof(*object));
	struct held_file file = held_file_from(fd);

	*object = (struct object_file){
		.path = xstrdup(origin->path ?: ""),
		.file = file,
		.elf = archive_find_elf(fd, offset),
		.size = file.size,
		.mtime_ns = file.modified.tv_sec * NS_PER_SECOND + file.modified.tv_nsec,
		.debug = NO_DEBUG_FILE,
		.shared_dwarf = NO_HELD_FILE,
		.root_fd = -1,
	};
	if (object->elf) {
		elf_file_build_id(object->elf, object->build_id);
		find_debug_files(object, origin);
	}
	if (!held_file_unchanged(&file))
		object->build_id[0] = '\0';
	return object;
}

struct object_file *object_file_open_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!image)
		return NULL;

	/* The kernel maps the whole file, and the section headers are its last part. */
	ssize_t size = image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr);
	auto_close int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0 || write(fd, image, size) != size)
		return NULL;

	struct object_file *vdso = object_file_open(
		take_fd(fd), &(struct binary_origin){ .path = "[vdso]", .root_fd = -1 });

	vdso->size = vdso->mtime_ns = 0;
	return vdso;
}

void object_file_free(struct object_file *object)
{
	if (!object)
		return;
	elf_file_free(object->elf);
	held_file_close(&object->file);
	debug_file_close(&object->debug);
	held_file_close(&object->shared_dwarf);
	cleanup_fd(&object->root_fd);
	free(object->path);
	free(object);
}

int object_file_fd(const struct object_file *object)
{
	return object->file.fd;
}

bool object_file_unchanged(const struct object_file *object)
{
	return held_file_unchanged(&object->file) && held_file_unchanged(&object->debug.file);
}

const struct held_file *object_file_debug_for_code(const struct object_file *object)
{
	static const struct held_file none = { .fd = -1 };

	/* Builds with one id have the same code, whatever the checksum will say of their names. */
	return object->debug.has_build_id || debug_file_is_verified(&object->debug, false)
		       ? &object->debug.file
		       : &none;
}

size_t object_file_bytes(const struct object_file *object)
{
	return sizeof(*object) + (object->elf ? elf_file_bytes(object->elf) : 0);
}

int object_file_descriptors(const struct object_file *object)
{
	return 1 + (object->debug.file.fd >= 0) + (object->shared_dwarf.fd >= 0) +
	       (object->root_fd >= 0);
}
