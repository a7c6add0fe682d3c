#include "perf/kernel.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/alloc.h"

#define MAX_NOTE_BYTES 4096
/* The symbols that perf uses come first, but for those of each CPU's data. */
#define MAX_LINES_TO_ANCHOR 10000

bool perf_kernel_is_our_release(const struct perf_header *header)
{
	struct utsname names;

	return header->release && !uname(&names) && !strcmp(header->release, names.release);
}

static struct build_id our_build_id(void)
{
	auto_close int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
	uint8_t bytes[MAX_NOTE_BYTES];
	ssize_t size = read(fd, bytes, sizeof(bytes));
	struct cursor notes = { bytes, bytes + MAX(size, 0), false };

	while (notes.next < notes.end) {
		size_t name_size = cursor_fixed(&notes, 4), value_size = cursor_fixed(&notes, 4);
		uint32_t type = cursor_fixed(&notes, 4);
		struct cursor name = cursor_split(&notes, roundup(name_size, 4));
		struct cursor value = cursor_split(&notes, roundup(value_size, 4));

		if (type == NT_GNU_BUILD_ID && !value.failed && name_size == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(name.next, ELF_NOTE_GNU, name_size))
			return build_id_from(value, value_size);
	}
	return (struct build_id){ "" };
}

/* 0 if it is unknown, or hidden from us. */
static uint64_t our_address_of(const char *symbol)
{
	auto_fclose FILE *symbols = fopen("/proc/kallsyms", "re");
	auto_mem char *line = NULL;
	size_t capacity = 0;

	for (int i = 0;
	     symbols && i < MAX_LINES_TO_ANCHOR && getline(&line, &capacity, symbols) > 0; i++) {
		const char *name = strrchr(line, ' ');

		line[strcspn(line, "\n")] = '\0';
		if (name && !strcmp(name + 1, symbol))
			return strtoull(line, NULL, 16);
	}
	return 0;
}

struct perf_kernel perf_kernel_match(const struct perf_header *header,
				     const struct profile_mapping *image, uint64_t anchor)
{
	const char *build_id =
		*image->build_id ? image->build_id : perf_header_build_id(header, KERNEL_PATH);
	uint64_t ours = our_address_of(image->path + strlen(KERNEL_PATH));
	struct perf_kernel kernel = { .shift = ours - anchor };
	bool is_ours = *build_id ? !strcmp(build_id, our_build_id().text)
				 : perf_kernel_is_our_release(header) && !kernel.shift;

	/* The image moves with each boot. Where that cannot be seen, it is given the benefit. */
	kernel.is_same_boot =
		ours && anchor ? is_ours && !kernel.shift : perf_kernel_is_our_release(header);
	if (is_ours && ours && anchor)
		kernel.code = kernel_code_new();
	return kernel;
}

void perf_kernel_deinit(struct perf_kernel *kernel)
{
	kernel_code_free(kernel->code);
}

/* From "/lib/modules/6.1.0/kernel/dm-mod.ko.xz" or "[dm_mod]". */
static char *module_name(const char *path)
{
	const char *name = basename(path) + (*basename(path) == '[');
	char *text = xasprintf("[%.*s]", (int)strcspn(name, ".]"), name);

	for (char *dash = text; (dash = strchr(dash, '-'));)
		*dash = '_';
	return text;
}

uint32_t perf_kernel_frame(struct perf_kernel *kernel, struct profile_builder *builder,
			   enum perf_code_kind kind, const char *path, uint64_t address)
{
	auto_mem char *module = kind == PERF_CODE_MODULE ? module_name(path) : NULL;
	struct profile_mapping mapping = { .path = module ?: KERNEL_PATH, .kind = CODE_KERNEL };
	const char *function = NULL;

	if (kind == PERF_CODE_KERNEL_FUNCTION) {
		mapping.path = "[bpf]";
		function = path;
	} else if (kernel->code && (!module || kernel->is_same_boot)) {
		uint64_t now = address + kernel->shift;
		struct kernel_name name =
			kernel_code_name(kernel->code, kernel_code_owner(kernel->code, now), now);

		function = strcmp(name.object, mapping.path) ? NULL : name.function;
	} else if (!kernel->code && !take_leaving(kernel->has_noted, true)) {
		note("kernel frames have no names, as perf recorded under another kernel or this one's "
		     "addresses are hidden: read the file as root under that kernel, and save it with -o");
	}
	return profile_builder_plain_frame(builder, &mapping, address, function);
}
