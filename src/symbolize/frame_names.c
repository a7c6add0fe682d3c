#include "symbolize/frame_names.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

/* What one drain may spend on source lines, while the other buffer fills. */
#define RETIRED_LOOKUP_NS (100 * NS_PER_MS)

/* What a frame is, in any kind of code. */
struct finding {
	struct profile_mapping mapping;
	struct binary *binary; /* or NULL */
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
	found.binary = file->binary;
	found.mapping.build_id = binary_build_id(file->binary);
	found.mapping.size = binary_size(file->binary);
	found.mapping.mtime_ns = binary_mtime_ns(file->binary);
	if (binary_find_symbol(file->binary, offset, &symbol)) {
		found.symbol = symbol.name;
		found.start = symbol.start;
	}
	found.has_start =
		found.symbol || (file->cfi && cfi_function_start(file->cfi, offset, &found.start));
	return found;
}

static struct finding find_in_jit(const struct jit *jit, const struct raw_frame *raw)
{
	struct jit_name name = jit_name(jit, raw->owner);

	return (struct finding){ .mapping = { .path = name.function ? "[jit]" : "[anon]",
					      .kind = CODE_JIT },
				 .address = raw->frame - FRAME_ANONYMOUS,
				 .symbol = name.function,
				 .has_start = name.function,
				 .start = name.start };
}

static struct finding find(struct namer *namer, const struct raw_frame *raw)
{
	if (frame_is_kernel(raw->frame))
		return find_in_kernel(namer->kernel, raw);
	if (raw->frame & FRAME_ANONYMOUS)
		return find_in_jit(namer->jit, raw);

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
	return symbol && (starts_with(symbol, "asm_sysvec_") || starts_with(symbol, "asm_exc_") ||
			  !strcmp(symbol, "asm_common_interrupt") ||
			  !strcmp(symbol, "el1h_64_irq") || !strcmp(symbol, "el1h_64_sync"));
}

static void add_line(struct namer *namer, const struct finding *found, const char *raw_name,
		     const struct source_line *source)
{
	struct profile_function function = {
		.name = found->binary ? binary_demangle(found->binary, raw_name)
				      : demangler_name(&namer->demangler, raw_name),
		.raw_name = raw_name,
		.file = source->file,
	};

	vector_push(&namer->lines,
		    (struct profile_line){ profile_builder_function(namer->builder, &function),
					   source->line });
}

/* The outermost function always has the symbol's name, so source lines change no row's name. */
static void find_lines(struct namer *namer, const struct finding *found)
{
	auto_mem char *place = found->symbol ? NULL : name_by_place(found);
	struct source_line source = { 0 };

	namer->lines.size = 0;
	while (namer->source_lines && found->binary &&
	       binary_source_line(found->binary, found->address, namer->lines.size, &source) &&
	       source.inlined)
		add_line(namer, found, source.inlined, &source);
	add_line(namer, found, found->symbol ?: place, &source);
}

/* Its source file stands for its mapping, and its line for its address. */
static struct named_frame name_script_line(struct namer *namer, const struct script_line *place)
{
	const char *name = intern_string(&namer->tally->script_texts, place->function);
	const char *file = intern_string(&namer->tally->script_texts, place->file);
	struct profile_function function = { .name = name, .raw_name = name, .file = file };
	struct profile_line line = { profile_builder_function(namer->builder, &function),
				     place->line };
	struct profile_frame frame = {
		.address = place->line,
		.mapping = profile_builder_mapping(namer->builder,
						   &(struct profile_mapping){ .path = file }),
		.line_count = 1,
		.lines = &line,
	};

	return (struct named_frame){ .frame = profile_builder_frame(namer->builder, &frame),
				     .is_named = true,
				     .is_interpreted = true };
}

static struct named_frame name_frame(struct namer *namer, const struct raw_frame *raw)
{
	if (raw->frame == FRAME_INTERPRETED)
		return name_script_line(namer,
					intern_key(&namer->tally->script_lines, raw->owner, NULL));

	struct finding found = find(namer, raw);

	find_lines(namer, &found);

	struct profile_frame frame = { .address = found.address,
				       .mapping = profile_builder_mapping(namer->builder,
									  &found.mapping),
				       .line_count = namer->lines.size,
				       .lines = namer->lines.items };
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

/* NULL unless the frame is in a file that we still have. */
static const struct code_file *file_of(const struct namer *namer, uint32_t id)
{
	uint64_t frame = raw_frame_of(namer, id)->frame;

	return frame_is_in_file(frame) ? files_get(namer->files, frame_file(frame)) : NULL;
}

/* Frames outlive their counts, and the debug information for the others need not be read. */
static bool *find_counted_frames(const struct tally *tally)
{
	bool *counted = xcalloc(tally->frames.count + 1, sizeof(*counted));

	for (uint32_t id = 0; id < tally->keys.count; id++) {
		const struct tally_key *key = intern_key(&tally->keys, id, NULL);

		counted[key->sampled] = counted[key->innermost] = true;
	}
	for (uint32_t id = 0; id < tally->chains.count; id++) {
		size_t depth;
		const struct chain *chain = tally_chain(tally, id, &depth);

		for (size_t i = 0; i < depth; i++)
			counted[chain->callers[i]] = true;
	}
	return counted;
}

struct wanted_frame {
	uint64_t frame;
	uint32_t id;
};

static int compare_wanted(const void *left, const void *right)
{
	const struct wanted_frame *a = left, *b = right;

	return compare_numbers(a->frame, b->frame);
}

static void name_in_one_file(struct namer *namer, const struct wanted_frame *frames, size_t count,
			     const struct binary_lookup *lookup)
{
	const struct code_file *file = file_of(namer, frames->id);
	auto_vector offset_list offsets = { 0 };

	for (size_t i = 0; i < count; i++)
		vector_push(&offsets, frame_offset(frames[i].frame));
	if (file->binary && !binary_look_up(file->binary, offsets.items, count, lookup) &&
	    !take_leaving(namer->noted_hurry, true))
		note("%s, and maybe other files, had to be closed before their debug information "
		     "was read: sample fewer programs, or for less time",
		     file->path);
	for (size_t i = 0; i < count; i++)
		namer->named.items[frames[i].id] =
			name_frame(namer, raw_frame_of(namer, frames[i].id));
}

/* `chosen` says which of the tally's frames. */
static void name_by_file(struct namer *namer, const bool *chosen,
			 const struct binary_lookup *lookup)
{
	auto_vector VECTOR(struct wanted_frame) wanted = { 0 };

	vector_resize(&namer->named, namer->tally->frames.count);
	for (uint32_t id = 0; id < namer->named.size; id++) {
		if (chosen[id] && !namer->named.items[id].is_named && file_of(namer, id))
			vector_push(&wanted,
				    (struct wanted_frame){ raw_frame_of(namer, id)->frame, id });
	}
	vector_sort(&wanted, compare_wanted);
	for (size_t first = 0, end = 0; first < wanted.size; first = end) {
		while (end < wanted.size &&
		       frame_file(wanted.items[end].frame) == frame_file(wanted.items[first].frame))
			end++;
		name_in_one_file(namer, &wanted.items[first], end - first, lookup);
	}
}

struct named_frame namer_name(struct namer *namer, uint32_t raw_frame)
{
	if (raw_frame >= namer->named.size)
		vector_resize(&namer->named, namer->tally->frames.count);
	if (namer->named.items[raw_frame].is_named)
		return namer->named.items[raw_frame];
	if (file_of(namer, raw_frame)) {
		auto_mem bool *chosen = find_counted_frames(namer->tally);

		chosen[raw_frame] = true;
		name_by_file(namer, chosen,
			     &(struct binary_lookup){ .source_lines = namer->source_lines,
						      .debuginfod = &namer->debuginfod });
	} else {
		namer->named.items[raw_frame] = name_frame(namer, raw_frame_of(namer, raw_frame));
	}
	return namer->named.items[raw_frame];
}

struct named_frame namer_name_interrupted(struct namer *namer, uint32_t raw_frame)
{
	struct raw_frame exact = *raw_frame_of(namer, raw_frame);

	exact.frame += frame_is_kernel(exact.frame);
	return namer_name(namer, tally_frame(namer->tally, exact));
}

void namer_name_retired(struct namer *namer)
{
	auto_mem bool *chosen = xcalloc(namer->tally->frames.count + 1, sizeof(*chosen));

	for (uint32_t id = 0; id < namer->tally->frames.count; id++) {
		const struct code_file *file = file_of(namer, id);

		chosen[id] = file && file->retired;
	}
	name_by_file(namer, chosen,
		     &(struct binary_lookup){ .source_lines = namer->source_lines,
					      .hurry_ns = monotonic_ns() + RETIRED_LOOKUP_NS });
}

void namer_deinit(struct namer *namer)
{
	vector_deinit(&namer->named);
	vector_deinit(&namer->lines);
	demangler_deinit(&namer->demangler);
}
