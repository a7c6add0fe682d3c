#include "recorder/namer.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "binary/demangle.h"

/* What a frame is, in any kind of code. */
struct finding {
	struct profile_mapping mapping;
	uint64_t address;
	uint64_t base;	    /* what an address without a symbol is shown relative to */
	const char *symbol; /* or NULL */
	bool has_start;
	uint64_t start;
};

static struct finding find_in_kernel(struct kernel_code *kernel, const struct raw_frame *raw)
{
	struct kernel_name name = kernel_code_name(kernel, raw->owner, raw->frame);

	return (struct finding){ .mapping = { .path = name.object, .kind = CODE_KERNEL },
				 .address = raw->frame,
				 .base = name.base,
				 .symbol = name.function,
				 .has_start = name.function,
				 .start = name.start };
}

static struct finding find_in_file(const struct code_file *file, uint64_t offset)
{
	struct finding found = { .mapping = { .path = file->path }, .address = offset };
	struct symbol symbol;

	if (!file->binary)
		return found;
	found.mapping.build_id = binary_build_id(file->binary);
	if (binary_find_symbol(file->binary, offset, &symbol)) {
		found.symbol = symbol.name;
		found.start = symbol.start;
	}
	found.has_start =
		found.symbol || (file->cfi && cfi_function_start(file->cfi, offset, &found.start));
	return found;
}

static struct finding find(struct namer *namer, const struct raw_frame *raw)
{
	if (frame_is_kernel(raw->frame))
		return find_in_kernel(namer->kernel, raw);
	if (raw->frame & FRAME_ANONYMOUS)
		return (struct finding){ .mapping = { .path = "[anon]", .kind = CODE_JIT },
					 .address = raw->frame - FRAME_ANONYMOUS };

	const struct code_file *file = files_get(namer->files, frame_file(raw->frame));

	return file ? find_in_file(file, frame_offset(raw->frame))
		    : (struct finding){ .mapping = { .path = "[unknown]" }, .symbol = "[unknown]" };
}

/* Code without a symbol is "[file+0x...]", by its function's start where that is known. */
static char *name_by_place(const struct finding *found)
{
	const char *file = basename(found->mapping.path);
	int length = strlen(file);

	if (file[0] == '[' && file[length - 1] == ']') {
		file++;
		length -= 2;
	}
	return xasprintf("[%.*s+%#" PRIx64 "]", length, file,
			 (found->has_start ? found->start : found->address) - found->base);
}

/* The kernel's stubs for interrupts and exceptions. */
static bool is_kernel_entry(const char *symbol)
{
	return symbol && (!strncmp(symbol, "asm_sysvec_", 11) || !strncmp(symbol, "asm_exc_", 8) ||
			  !strcmp(symbol, "asm_common_interrupt") ||
			  !strcmp(symbol, "el1h_64_irq") || !strcmp(symbol, "el1h_64_sync"));
}

static struct named_frame name_frame(struct namer *namer, const struct raw_frame *raw)
{
	struct finding found = find(namer, raw);
	auto_mem char *readable = found.symbol ? demangle(found.symbol) : name_by_place(&found);
	struct profile_function function = { .name = readable ?: found.symbol,
					     .raw_name = found.symbol ?: readable };
	struct profile_line line = { .function =
					     profile_builder_function(namer->builder, &function) };
	struct profile_frame frame = { .address = found.address,
				       .mapping = profile_builder_mapping(namer->builder,
									  &found.mapping),
				       .line_count = 1,
				       .lines = &line };
	bool is_kernel = found.mapping.kind == CODE_KERNEL;

	return (struct named_frame){
		.place = { .mapping = frame.mapping,
			   .known = found.has_start,
			   .at_start = found.has_start && found.start == found.address,
			   .start = found.start },
		.frame = profile_builder_frame(namer->builder, &frame),
		.is_named = true,
		.is_kernel = is_kernel,
		.is_kernel_entry = is_kernel && is_kernel_entry(found.symbol),
	};
}

static const struct raw_frame *raw_frame_of(const struct namer *namer, uint32_t id)
{
	return intern_key(&namer->tally->frames, id, NULL);
}

struct named_frame namer_name(struct namer *namer, uint32_t raw_frame)
{
	if (raw_frame >= namer->named.size)
		vector_resize(&namer->named, namer->tally->frames.count);

	struct named_frame *named = &namer->named.items[raw_frame];

	if (!named->is_named)
		*named = name_frame(namer, raw_frame_of(namer, raw_frame));
	return *named;
}

struct named_frame namer_name_interrupted(struct namer *namer, uint32_t raw_frame)
{
	struct raw_frame exact = *raw_frame_of(namer, raw_frame);

	exact.frame += frame_is_kernel(exact.frame);
	return namer_name(namer, tally_frame(namer->tally, exact));
}

void namer_name_retired(struct namer *namer)
{
	for (uint32_t id = 0; id < namer->tally->frames.count; id++) {
		uint64_t frame = raw_frame_of(namer, id)->frame;
		const struct code_file *file =
			frame_is_in_file(frame) ? files_get(namer->files, frame_file(frame)) : NULL;

		if (file && file->retired)
			namer_name(namer, id);
	}
}

void namer_deinit(struct namer *namer)
{
	vector_deinit(&namer->named);
}
