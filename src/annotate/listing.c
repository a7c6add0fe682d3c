#include "annotate/listing.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "annotate/disassembler.h"
#include "base/alloc.h"
#include "elf/elf_file.h"
#include "elf/held_file.h"
#include "symbol/binary.h"
#include "symbol/search.h"
#include "unwind/cfi.h"

#define MAX_CODE_BYTES (16u << 20)

struct reader {
	struct listing *listing;
	struct binary *binary;
	const struct elf_file *elf;
	struct cfi *cfi;
	struct disassembler *disassembler;
	bool demangle;
	uint64_t code_bytes;
};

static int compare_positions(const void *left, const void *right)
{
	const struct instruction *a = left, *b = right;

	return compare_numbers(a->position, b->position);
}

static const char *shown_name(const struct reader *reader, const char *raw_name)
{
	return reader->demangle ? binary_demangle(reader->binary, raw_name) : raw_name;
}

/* Unwind data delimits the functions that have no symbol. */
static bool find_start(const struct reader *reader, uint64_t offset, uint64_t *start)
{
	struct symbol symbol;

	if (!binary_find_symbol(reader->binary, offset, &symbol))
		return reader->cfi && cfi_function_start(reader->cfi, offset, start);
	*start = symbol.start;
	return true;
}

static char *with_target_named(const struct reader *reader, const struct decoded *decoded)
{
	struct file_extent target = elf_file_locate(reader->elf, decoded->target, PF_X);
	struct symbol symbol;

	if (!decoded->has_target || !target.size ||
	    !binary_find_symbol(reader->binary, target.offset, &symbol))
		return xstrdup(decoded->text);
	if (target.offset == symbol.start)
		return xasprintf("%s <%s>", decoded->text, shown_name(reader, symbol.name));
	return xasprintf("%s <%s+%#" PRIx64 ">", decoded->text, shown_name(reader, symbol.name),
			 target.offset - symbol.start);
}

static bool add_function(struct reader *reader, uint64_t start, uint64_t sampled)
{
	uint64_t end = sampled, its_start, address;

	while (end - start <= MAX_CODE_BYTES && find_start(reader, end, &its_start) &&
	       its_start == start)
		end++;
	reader->code_bytes += end - start;

	auto_mem uint8_t *code = reader->code_bytes <= MAX_CODE_BYTES
					 ? elf_file_load(reader->elf, start, end - start)
					 : NULL;

	if (!code || !elf_file_code_address(reader->elf, start, &address))
		return false;
	for (uint64_t at = 0; at < end - start;) {
		struct decoded decoded = disassembler_decode(reader->disassembler, code + at,
							     end - start - at, address + at);

		vector_push(&reader->listing->instructions,
			    (struct instruction){ .position = start + at,
						  .address = address + at,
						  .size = decoded.size,
						  .text = with_target_named(reader, &decoded),
						  .file = "",
						  .own_file = "",
						  .starts_symbol = !at });
		at += decoded.size;
	}
	return true;
}

static void add_lines(const struct reader *reader)
{
	auto_vector offset_list offsets = { 0 };
	struct source_line source;

	vector_for_each(instruction, &reader->listing->instructions)
		vector_push(&offsets, instruction->position);
	binary_look_up(reader->binary, offsets.items, offsets.size,
		       &(struct binary_lookup){ .source_lines = true });
	vector_for_each(instruction, &reader->listing->instructions) {
		if (!binary_source_line(reader->binary, instruction->position, 0, &source))
			continue;
		instruction->inlined = source.inlined ? shown_name(reader, source.inlined) : NULL;
		instruction->file = source.file;
		instruction->line = source.line;
		for (size_t depth = 0;
		     binary_source_line(reader->binary, instruction->position, depth, &source);
		     depth++) {
			instruction->own_file = source.file;
			instruction->own_line = source.line;
		}
	}
}

/* These return what is wrong with the file, or NULL. */
static const char *add_functions(struct reader *reader, const struct listing *sampled,
				 const char *raw_name)
{
	vector_for_each(place, &sampled->instructions) {
		struct symbol symbol;
		uint64_t start;

		if (raw_name[0] != '[' &&
		    binary_find_symbol(reader->binary, place->position, &symbol) &&
		    strcmp(symbol.name, raw_name) != 0)
			return "has changed since the profile was recorded";
		/* Static functions of several source files can share a name. */
		if (listing_find(reader->listing, place->position))
			continue;
		if (!find_start(reader, place->position, &start))
			return "does not say where this function starts and ends";
		if (!add_function(reader, start, place->position))
			return "holds no code there, or more than 16 MiB";
	}
	add_lines(reader);
	return binary_unchanged(reader->binary) ? NULL : "changed while it was read";
}

static const char *check_identity(const struct profile_mapping *mapping,
				  const struct binary *binary)
{
	bool same_time = mapping->mtime_ns == binary_mtime_ns(binary);

	if (!*mapping->build_id && !mapping->mtime_ns)
		return "cannot be checked, as the profile has neither its build id nor its time";
	if (strcmp(mapping->build_id, binary_build_id(binary)) != 0 ||
	    (mapping->size && mapping->size != binary_size(binary)) ||
	    (!*mapping->build_id && !same_time))
		return "has changed since the profile was recorded";
	if (mapping->mtime_ns && !same_time)
		note("%s has the recorded build id and size, but another time: taking it for a copy",
		     mapping->path);
	return NULL;
}

static struct binary *find_elsewhere(const struct profile_mapping *mapping,
				     const struct search_options *places)
{
	auto_free(symbol_search) struct symbol_search *search = NULL;

	if (symbol_search_new(places, &search, &(struct error){ 0 }) < 0 ||
	    !symbol_search_has_places(search))
		return NULL;
	return binary_owning(symbol_search_binary(search, mapping));
}

static const char *open_binary(const struct profile_mapping *mapping, struct binary **binary)
{
	int fd = mapping->path[0] == '/' ? open_recorded_path(mapping->path) : -1;

	if (fd >= 0)
		*binary = binary_open(fd, &(struct binary_origin){ mapping->path, -1 });
	else if (strcmp(mapping->path, "[vdso]") == 0)
		*binary = binary_open_vdso();
	if (*binary)
		return check_identity(mapping, *binary);
	if (mapping->path[0] != '/')
		return "is no file to disassemble";
	return access(mapping->path, F_OK) < 0 && errno == ENOENT ? "has gone" : "cannot be read";
}

static const char *read_from_file(struct listing *listing, const struct listing *sampled,
				  const struct subject *subject,
				  const struct report_options *options)
{
	listing->binary = find_elsewhere(subject->mapping, &options->search);

	const char *problem =
		listing->binary ? NULL : open_binary(subject->mapping, &listing->binary);

	if (problem)
		return problem;
	binary_look_up(listing->binary, NULL, 0,
		       &(struct binary_lookup){ .debuginfod = &(struct debuginfod){ 0 } });

	auto_free(elf_file) struct elf_file *elf = elf_file_new(binary_fd(listing->binary));
	auto_free(disassembler) struct disassembler *disassembler =
		elf ? disassembler_new(elf->machine) : NULL;

	if (!disassembler)
		return "is not x86 or arm64 code";

	struct reader reader = { .listing = listing,
				 .binary = listing->binary,
				 .elf = elf,
				 .cfi = cfi_new(binary_object(listing->binary)),
				 .disassembler = disassembler,
				 .demangle = options->demangle };

	problem = add_functions(&reader, sampled, subject->function->raw_name);
	cfi_free(reader.cfi);
	return problem;
}

static void read_from_profile(struct listing *listing, const struct profile *profile,
			      const struct subject *subject, bool demangle)
{
	vector_for_each(id, &subject->frames) {
		const struct profile_frame *frame = &profile->frames[*id];
		const struct profile_line *own = subject_line(profile, subject, *id);
		const struct profile_line *line = subject->is_managed ? own : frame->lines;
		const struct profile_function *inner = &profile->functions[line->function];
		const char *name = demangle || !*inner->raw_name ? inner->name : inner->raw_name;

		vector_push(
			&listing->instructions,
			(struct instruction){ .position = subject_position(profile, subject, *id),
					      .address = frame->address,
					      .size = 1,
					      .inlined = line != own ? name : NULL,
					      .file = inner->file,
					      .line = line->line,
					      .own_file = profile->functions[own->function].file,
					      .own_line = own->line });
	}
	vector_sort(&listing->instructions, compare_positions);
}

void listing_read(struct listing *listing, const struct profile *profile,
		  const struct subject *subject, const struct report_options *options)
{
	auto_listing struct listing from_file = { 0 };

	read_from_profile(listing, profile, subject, options->demangle);
	if (subject->is_managed)
		return;

	const char *problem = read_from_file(&from_file, listing, subject, options);

	if (problem) {
		note("%s %s: showing what the profile holds",
		     name_or_unknown(subject->mapping->path), problem);
		return;
	}
	listing_deinit(listing);
	*listing = take_leaving(from_file, (struct listing){ 0 });
}

static int compare_to_instruction(const void *key, const void *item)
{
	uint64_t position = *(const uint64_t *)key;
	const struct instruction *instruction = item;

	return position < instruction->position
		       ? -1
		       : position - instruction->position >= instruction->size;
}

const struct instruction *listing_find(const struct listing *listing, uint64_t position)
{
	if (!listing->instructions.size)
		return NULL;
	return bsearch(&position, listing->instructions.items, listing->instructions.size,
		       sizeof(struct instruction), compare_to_instruction);
}

void listing_deinit(struct listing *listing)
{
	vector_for_each(instruction, &listing->instructions)
		free(instruction->text);
	vector_deinit(&listing->instructions);
	binary_free(take(listing->binary));
}
