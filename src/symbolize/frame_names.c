#include "symbolize/frame_names.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/error.h"
#include "kernel/entry_code.h"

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

static struct finding find_in_kernel(struct kernel_code *kernel, const struct kernel_frame *frame)
{
	struct kernel_name name = kernel_code_name(kernel, frame->owner, frame->address);

	return (struct finding){ .mapping = { .path = name.object, .kind = CODE_KERNEL },
				 .address = frame->address,
				 .base = name.base,
				 .symbol = name.function,
				 .has_start = name.function,
				 .start = name.start };
}

static struct finding find_in_file(const struct code_file *file, uint64_t offset)
{
	struct finding found = { .mapping = { .path = file->path }, .address = offset };
	struct symbol symbol;

	if (!file->binary || !file->object)
		return found;
	found.binary = file->binary;
	found.mapping.build_id = binary_build_id(file->binary);
	found.mapping.size = file->object->size;
	found.mapping.mtime_ns = file->object->mtime_ns;
	if (file->object->elf)
		found.mapping.code = elf_file_code_segment(file->object->elf);
	if (binary_find_symbol(file->binary, offset, &symbol)) {
		found.symbol = symbol.name;
		found.start = symbol.start;
	}
	found.has_start =
		found.symbol || (file->cfi && cfi_function_start(file->cfi, offset, &found.start));
	return found;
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

static bool is_scheduler(const char *symbol)
{
	return symbol && (!strcmp(symbol, "schedule") || !strcmp(symbol, "__schedule") ||
			  !strcmp(symbol, "schedule_tail") || !strcmp(symbol, "__switch_to"));
}

static void add_line(struct frame_names *names, const struct finding *found, const char *raw_name,
		     const struct source_line *source)
{
	struct profile_function function = {
		.name = found->mapping.kind == CODE_INTERPRETED ? raw_name
			: found->binary ? binary_demangle(found->binary, raw_name)
					: demangler_name(&names->demangler, raw_name),
		.raw_name = raw_name,
		.file = source->file,
		.start_line = source->start_line,
	};

	vector_push(&names->lines,
		    (struct profile_line){ profile_builder_function(names->builder, &function),
					   source->line, source->discriminator });
}

/* The outermost function always has the symbol's name, so source lines change no row's name. */
static void find_lines(struct frame_names *names, const struct finding *found)
{
	auto_mem char *place = found->symbol ? NULL : name_by_place(found);
	struct source_line source = { 0 };

	names->lines.size = 0;
	while (names->source_lines && found->binary &&
	       binary_source_line(found->binary, found->address, names->lines.size, &source) &&
	       source.inlined)
		add_line(names, found, source.inlined, &source);
	add_line(names, found, found->symbol ?: place, &source);
}

/* With the lines in names->lines. */
static struct named_frame add_frame(struct frame_names *names, const struct finding *found)
{
	struct profile_frame frame = { .address = found->address,
				       .mapping = profile_builder_mapping(names->builder,
									  &found->mapping),
				       .line_count = names->lines.size,
				       .lines = names->lines.items };
	bool is_kernel = found->mapping.kind == CODE_KERNEL;

	return (struct named_frame){
		.place = { .mapping = frame.mapping,
			   .known = found->has_start,
			   .at_start = found->has_start && found->start == found->address,
			   .start = found->start },
		.frame = profile_builder_frame(names->builder, &frame),
		.is_named = true,
		.is_kernel = is_kernel,
		.is_interpreted = found->mapping.kind == CODE_INTERPRETED,
		.entry_code = is_kernel ? entry_code_of(found->symbol) : 0,
		.is_scheduler = is_kernel && is_scheduler(found->symbol),
	};
}

static struct named_frame name_finding(struct frame_names *names, struct finding found)
{
	find_lines(names, &found);
	return add_frame(names, &found);
}

static struct named_frame name_runtime_code(struct frame_names *names, struct runtime_code code)
{
	struct finding found = { .mapping = { .path = code.object,
					      .kind = code.is_interpreted ? CODE_INTERPRETED
									  : CODE_JIT,
					      .language = code.language },
				 .address = code.address,
				 .has_start = code.line_count && !code.is_interpreted,
				 .start = code.start };

	if (!code.line_count)
		return name_finding(names, found);
	names->lines.size = 0;
	for (size_t i = 0; i < code.line_count; i++)
		add_line(names, &found, code.lines[i].function,
			 &(struct source_line){ .file = code.lines[i].file,
						.line = code.lines[i].line });
	return add_frame(names, &found);
}

static struct named_frame name_marker(struct frame_names *names, uint64_t word)
{
	static const char *const markers[] = { [FRAME_SLEEPING] = SLEEPING_NAME,
					       [FRAME_UNINTERRUPTIBLE] = UNINTERRUPTIBLE_NAME,
					       [FRAME_RUNNABLE] = RUNNABLE_NAME,
					       [FRAME_TRUNCATED] = TRUNCATED_NAME,
					       [FRAME_STACK_UNAVAILABLE] = STACK_UNAVAILABLE_NAME,
					       [FRAME_FOLDED] = FOLDED_NAME,
					       [FRAME_GUEST] = GUEST_NAME };

	if (word == FRAME_UNKNOWN || word >= ARRAY_SIZE(markers))
		return name_finding(names, (struct finding){ .mapping = { .path = "[unknown]" },
							     .symbol = "[unknown]" });
	return (struct named_frame){
		.place = { .mapping = UINT32_MAX },
		.frame = profile_builder_marker(names->builder, markers[word]),
		.is_named = true,
	};
}

struct wanted_frame {
	uint64_t word;
	uint32_t index;
} __attribute__((packed));

static int compare_wanted(const void *left, const void *right)
{
	const struct wanted_frame *a = left, *b = right;

	return compare_numbers(a->word, b->word);
}

static void name_in_file(struct frame_names *names, struct code_file *file,
			 const struct wanted_frame *frames, size_t count,
			 const struct binary_lookup *lookup, struct named_frame *named)
{
	auto_vector offset_list offsets = { 0 };

	for (size_t i = 0; i < count; i++)
		vector_push(&offsets, frame_offset(frames[i].word));
	if (file->binary && !binary_look_up(file->binary, offsets.items, count, lookup) &&
	    !take_leaving(names->noted_hurry, true))
		note("%s, and maybe other files, had to be closed before their debug information "
		     "was read: sample fewer programs, or for less time",
		     file->path);
	for (size_t i = 0; i < count; i++)
		named[frames[i].index] = name_finding(names, find_in_file(file, offsets.items[i]));
	if (names->segment && names->segment->is_last)
		binary_free(take(file->binary));
	else if (file->binary)
		file->binary_bytes = binary_bytes(file->binary);
}

static void name_in_shelved_file(struct frame_names *names, const struct code_file *shelved,
				 const struct wanted_frame *frames, size_t count,
				 const struct binary_lookup *lookup, struct named_frame *named)
{
	struct code_file file = code_file_unshelve(shelved);

	if (file.object)
		file.binary = binary_new(file.object);
	else
		note("%s has no names: it could not be kept open, and has since changed or gone; "
		     "raise 'ulimit -n'",
		     file.path);
	name_in_file(names, &file, frames, count, lookup, named);
	binary_free(file.binary);
	code_file_close(&file);
}

/* Fills in `named` for those of the words that lie in the files, a file at a time. */
static void name_by_file(struct frame_names *names, const code_file_list *files,
			 const uint64_t *words, size_t count, const struct binary_lookup *lookup,
			 struct named_frame *named)
{
	auto_vector VECTOR(struct wanted_frame) wanted = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (frame_is_in_file(words[i]))
			vector_push(&wanted, (struct wanted_frame){ words[i], i });
	}
	vector_sort(&wanted, compare_wanted);
	for (size_t first = 0, end = 0; first < wanted.size; first = end) {
		uint32_t number = frame_file(wanted.items[first].word);
		struct code_file *file = code_file_find(files, number);

		while (end < wanted.size && frame_file(wanted.items[end].word) == number)
			end++;
		if (file && file->shelved)
			name_in_shelved_file(names, file, &wanted.items[first], end - first, lookup,
					     named);
		else if (file)
			name_in_file(names, file, &wanted.items[first], end - first, lookup, named);
	}
}

void frame_names_add_closed(struct frame_names *names, const struct closed_files *closed,
			    uint64_t hurry_ns)
{
	size_t first = names->of_closed_files.size;

	vector_resize(&names->of_closed_files, first + closed->frames.size);
	name_by_file(names, &closed->files, closed->frames.items, closed->frames.size,
		     &(struct binary_lookup){ .source_lines = names->source_lines,
					      .hurry_ns = hurry_ns },
		     names->of_closed_files.items + first);
}

/* A JIT for C++ or Rust lists mangled names. */
static void demangle_runtime_names(struct frame_names *names)
{
	auto_vector VECTOR(const char *) batch = { 0 };

	vector_for_each(word, &names->segment->aggregate.frames) {
		if (frame_kind(*word) != FRAME_OF_RUNTIME)
			continue;

		struct runtime_code code = runtime_codes_get(names->segment->codes, *word);

		for (size_t i = 0; !code.is_interpreted && i < code.line_count; i++)
			vector_push(&batch, code.lines[i].function);
	}
	demangler_prepare(&names->demangler, batch.items, batch.size);
}

void frame_names_add_segment(struct frame_names *names, struct segment *segment,
			     struct debuginfod *debuginfod)
{
	const struct aggregate *aggregate = &segment->aggregate;

	names->segment = segment;
	demangle_runtime_names(names);
	vector_resize(&names->named, aggregate->frames.size);
	name_by_file(names, &segment->files, aggregate->frames.items, aggregate->frames.size,
		     &(struct binary_lookup){ .source_lines = names->source_lines,
					      .debuginfod = debuginfod },
		     names->named.items);
}

static struct named_frame name_word(struct frame_names *names, uint64_t word)
{
	const struct segment *segment = names->segment;
	uint32_t index = word;

	switch (frame_kind(word)) {
	case FRAME_OF_KERNEL:
		return name_finding(
			names,
			find_in_kernel(names->kernel,
				       intern_key(&segment->aggregate.kernel_frames, index, NULL)));
	case FRAME_OF_RUNTIME:
		return name_runtime_code(names, runtime_codes_get(segment->codes, index));
	case FRAME_OF_CLOSED_FILE:
		return names->of_closed_files.items[index];
	default:
		return name_marker(names, word);
	}
}

struct named_frame frame_names_get(struct frame_names *names, uint32_t frame)
{
	const struct aggregate *aggregate = &names->segment->aggregate;

	if (frame >= names->named.size)
		vector_resize(&names->named, aggregate->frames.size);
	if (!names->named.items[frame].is_named)
		names->named.items[frame] = name_word(names, aggregate->frames.items[frame]);
	return names->named.items[frame];
}

void frame_names_deinit(struct frame_names *names)
{
	vector_deinit(&names->of_closed_files);
	vector_deinit(&names->named);
	vector_deinit(&names->lines);
	demangler_deinit(&names->demangler);
}
