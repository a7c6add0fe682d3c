#include "symbolize/late_names.h"

#include <string.h>

#include "base/alloc.h"
#include "frame.h"
#include "symbol/debuginfod.h"
#include "symbolize/object_names.h"

#define NOT_FOUND UINT32_MAX

typedef VECTOR(uint32_t) frame_list;

/* What one mapping's frames have. */
struct mapping_state {
	frame_list frames;
	bool has_unnamed, has_lines, has_start_lines;
};

static const struct profile_line *outermost(const struct profile_frame *frame)
{
	return &frame->lines[frame->line_count - 1];
}

static bool is_named(const struct profile *profile, const struct profile_frame *frame)
{
	return profile->functions[outermost(frame)->function].raw_name[0] != '[';
}

static struct mapping_state *survey(const struct profile *profile)
{
	struct mapping_state *states = xcalloc(profile->mapping_count, sizeof(*states));

	for (uint32_t i = 0; i < profile->frame_count; i++) {
		const struct profile_frame *frame = &profile->frames[i];
		struct mapping_state *state = &states[frame->mapping];

		/* Some profilers give names and no addresses. */
		if (profile->mappings[frame->mapping].kind != CODE_USER || !frame->address ||
		    frame->address >= FRAME_OFFSET_LIMIT)
			continue;
		vector_push(&state->frames, i);
		state->has_unnamed |= !is_named(profile, frame);
		state->has_lines |= outermost(frame)->line > 0;
		state->has_start_lines |=
			profile->functions[outermost(frame)->function].start_line > 0;
	}
	return states;
}

/* A debug file's offsets are inferred, and the profile may know the true ones. */
static uint64_t shift_into(const struct elf_file *elf, const struct code_segment *recorded)
{
	struct code_segment found = elf_file_code_segment(elf);

	return elf->lacks_code && recorded->size && recorded->address == found.address
		       ? found.offset - recorded->offset
		       : 0;
}

static void name_mapping(struct profile_builder *builder, const struct profile *profile,
			 const struct profile_mapping *mapping, struct object_file *object,
			 const frame_list *frames, uint32_t *found)
{
	auto_mem uint64_t *offsets = xcalloc(frames->size, sizeof(*offsets));
	auto_mem uint32_t *named = xcalloc(frames->size, sizeof(*named));
	uint64_t shift = shift_into(object->elf, &mapping->code);

	for (size_t i = 0; i < frames->size; i++)
		offsets[i] = profile->frames[frames->items[i]].address + shift;
	object_name_offsets(builder, object, mapping->path, true, offsets, frames->size, named);
	for (size_t i = 0; i < frames->size; i++) {
		if (!shift || offsets[i] - shift - mapping->code.offset < mapping->code.size)
			found[frames->items[i]] = named[i];
	}
}

/* Returns a profile that has only frames. `found` gets one of them for each of `profile`'s. */
static struct profile *find_names(const struct profile *profile, struct symbol_search *search,
				  uint32_t *found)
{
	struct profile_builder *builder = profile_builder_new();
	auto_mem struct mapping_state *states = survey(profile);

	memset(found, 0xff, profile->frame_count * sizeof(*found));
	for (uint32_t i = 0; i < profile->mapping_count; i++) {
		struct mapping_state *state = &states[i];
		bool lacks_much = state->has_unnamed || !state->has_lines;
		bool is_wanted =
			lacks_much || (!state->has_start_lines && symbol_search_has_places(search));
		auto_free(object_file) struct object_file *object =
			state->frames.size && is_wanted
				? symbol_search_names(search, &profile->mappings[i], lacks_much)
				: NULL;

		if (object)
			name_mapping(builder, profile, &profile->mappings[i], object,
				     &state->frames, found);
		vector_deinit(&state->frames);
	}
	return profile_builder_finish(builder);
}

static uint32_t add_frame(struct profile_builder *builder, struct profile_frame frame,
			  const struct profile *source, const struct profile_frame *lines_from)
{
	auto_mem struct profile_line *lines = xcalloc(lines_from->line_count, sizeof(*lines));

	for (uint32_t i = 0; i < lines_from->line_count; i++) {
		lines[i] = lines_from->lines[i];
		lines[i].function =
			profile_builder_function(builder, &source->functions[lines[i].function]);
	}
	frame.lines = lines;
	frame.line_count = lines_from->line_count;
	return profile_builder_frame(builder, &frame);
}

void profile_name_late(struct profile *profile, struct symbol_search *search)
{
	/* A diff names several profiles. */
	static bool has_noted;

	if (!symbol_search_has_places(search) && !debuginfod_usable(&(struct debuginfod){ 0 }))
		return;

	auto_mem uint32_t *frames = xcalloc(profile->frame_count + 1UL, sizeof(*frames));
	auto_free(profile) struct profile *names = find_names(profile, search, frames);
	struct profile_builder *builder = profile_builder_new();
	bool any_unnamed = false, any_better = false;

	for (uint32_t i = 0; i < profile->mapping_count; i++)
		profile_builder_mapping(builder, &profile->mappings[i]);
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		const struct profile_frame *old = &profile->frames[i];
		const struct profile_frame *new =
			frames[i] == NOT_FOUND ? NULL : &names->frames[frames[i]];
		bool is_better = new &&is_named(names, new) &&
				 (outermost(new)->line || !is_named(profile, old));

		any_unnamed |= !is_named(profile, old) && *profile->mappings[old->mapping].build_id;
		any_better |= is_better && (!is_named(profile, old) || !outermost(old)->line);
		frames[i] = is_better ? add_frame(builder, *old, names, new)
				      : add_frame(builder, *old, profile, old);
	}
	profile_replace_code(profile, profile_builder_finish(builder), frames);
	if (any_unnamed && !any_better && symbol_search_has_places(search) &&
	    !take_leaving(has_noted, true))
		note("no file under --symfs or --debug-dir has names for this profile: it takes the "
		     "unstripped binaries, or their debug files, with the same build ids");
}
