#include "diff/align.h"

#include <regex.h>
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "profile/labels.h"

#define BOTH_SIDES (1 << BEFORE | 1 << AFTER)
#define COMM_LENGTH 15

/* In each pattern, the first group that matches is what varies between builds. */
#define CLONE "\\.(llvm|lto_priv|constprop|isra|part|cold|__uniq)(\\.[0-9]+)*"
#define FUNCTION_NOISE                                     \
	"((" CLONE ")+| \\[clone .*\\]|::h[0-9a-f]{16})$|" \
	"^bpf_prog(_[0-9a-f]{16})"
#define FILE_NOISE "\\.so((\\.[0-9]+)+)$|(-[0-9][0-9.]*)\\.(so|map)$|(-[0-9a-f]{16})(\\.so)?$"
#define ADDRESS_NAME "^\\[(.+)\\+0x[0-9a-f]+\\](_\\[[kj]\\])?$|^0x[0-9a-f]+$"

/* Where a name is kept in one of the aligned profiles. */
struct name_place {
	const char **name;
	enum diff_side side;
};

typedef VECTOR(struct name_place) name_places;

struct aligner {
	struct alignment *alignment;
	struct profile_mapping *mappings[SIDE_COUNT];
	struct profile_function *functions[SIDE_COUNT];
	struct profile_label *labels[SIDE_COUNT];
};

/* Names, each with the sides that have it. */
struct name_set {
	struct intern names;
	VECTOR(uint8_t) sides;
};

#define auto_name_set __attribute__((cleanup(name_set_deinit)))

static void name_set_deinit(struct name_set *set)
{
	intern_deinit(&set->names);
	vector_deinit(&set->sides);
}

static void name_set_add(struct name_set *set, const char *name, enum diff_side side)
{
	uint32_t id = intern_add_string(&set->names, name);

	vector_resize(&set->sides, set->names.count);
	set->sides.items[id] |= 1 << side;
}

static unsigned int sides_with(const struct name_set *set, const char *name)
{
	uint32_t id;

	return intern_find(&set->names, name, strlen(name) + 1, &id) ? set->sides.items[id] : 0;
}

static void *keep(struct alignment *alignment, void *memory)
{
	vector_push(&alignment->memory, memory);
	return memory;
}

static void *keep_copy(struct alignment *alignment, const void *items, size_t count, size_t size)
{
	void *copy = keep(alignment, xcalloc(count, size));

	return count ? memcpy(copy, items, count * size) : copy;
}

static void compile(regex_t *regex, const char *pattern)
{
	if (regcomp(regex, pattern, REG_EXTENDED))
		must_have(NULL);
}

static char *stem_of(const char *name, const regex_t *noise)
{
	regmatch_t groups[8];

	if (!regexec(noise, name, ARRAY_SIZE(groups), groups, 0)) {
		for (size_t i = 1; i < ARRAY_SIZE(groups); i++) {
			if (groups[i].rm_so > 0)
				return xasprintf("%.*s%s", (int)groups[i].rm_so, name,
						 name + groups[i].rm_eo);
		}
	}
	return xstrdup(name);
}

/* Names lose their noise only where both sides have the stem, and spell it differently. */
static void unify(struct alignment *alignment, const name_places *places, const char *pattern)
{
	auto_name_set struct name_set names = { 0 }, stems = { 0 }, unmatched = { 0 };
	auto_mem char **stem = xcalloc(places->size, sizeof(*stem));
	regex_t noise;

	compile(&noise, pattern);
	for (size_t i = 0; i < places->size; i++) {
		const struct name_place *place = &places->items[i];

		stem[i] = stem_of(*place->name, &noise);
		name_set_add(&names, *place->name, place->side);
		name_set_add(&stems, stem[i], place->side);
	}
	regfree(&noise);
	for (size_t i = 0; i < places->size; i++) {
		if (sides_with(&names, *places->items[i].name) != BOTH_SIDES &&
		    sides_with(&stems, stem[i]) == BOTH_SIDES)
			name_set_add(&unmatched, stem[i], places->items[i].side);
	}
	for (size_t i = 0; i < places->size; i++) {
		if (sides_with(&unmatched, stem[i]))
			*places->items[i].name = keep(alignment, stem[i]);
		else
			free(stem[i]);
	}
}

static void unify_files(struct aligner *aligner)
{
	auto_vector name_places places = { 0 };

	for (int side = 0; side < SIDE_COUNT; side++) {
		for (uint32_t i = 0; i < aligner->alignment->profiles[side].mapping_count; i++) {
			const char **path = &aligner->mappings[side][i].path;

			*path = basename(*path);
			vector_push(&places, (struct name_place){ path, side });
		}
	}
	unify(aligner->alignment, &places, FILE_NOISE);
}

static void unify_functions(struct aligner *aligner)
{
	auto_vector name_places readable = { 0 }, raw = { 0 };

	for (int side = 0; side < SIDE_COUNT; side++) {
		for (uint32_t i = 0; i < aligner->alignment->profiles[side].function_count; i++) {
			struct profile_function *function = &aligner->functions[side][i];

			vector_push(&readable, (struct name_place){ &function->name, side });
			vector_push(&raw, (struct name_place){ &function->raw_name, side });
		}
	}
	unify(aligner->alignment, &readable, FUNCTION_NOISE);
	unify(aligner->alignment, &raw, FUNCTION_NOISE);
}

/* The command with the most weight in the first event, or "". */
static const char *main_command(const struct profile *profile)
{
	auto_intern struct intern names = { 0 };
	auto_mem uint64_t *weights = xcalloc(profile->label_set_count, sizeof(*weights));
	const char *heaviest = "";
	uint64_t most = 0;

	for (size_t i = 0; profile->event_count && i < profile->events->sample_count; i++) {
		const struct profile_sample *sample = &profile->events->samples[i];
		const char *comm = label_text(profile, sample->labels, LABEL_COMM);
		uint64_t *weight = &weights[intern_add_string(&names, comm)];

		*weight += sample->weight;
		if (*weight > most) {
			most = *weight;
			heaviest = comm;
		}
	}
	return heaviest;
}

/* The file that a command is named after, or else "", in which folded stacks have all their code.
 */
static const char *file_of_command(const struct profile *profile, const char *comm)
{
	for (uint32_t i = 0; *comm && i < profile->mapping_count; i++) {
		if (!strncmp(profile->mappings[i].path, comm, COMM_LENGTH))
			return profile->mappings[i].path;
	}
	return "";
}

static bool has_file(const struct profile *profile, const char *file)
{
	for (uint32_t i = 0; i < profile->mapping_count; i++) {
		if (!strcmp(profile->mappings[i].path, file))
			return true;
	}
	return false;
}

/* Whether at least half of the smaller file's functions, beside those of every program, are shared.
 */
static bool are_one_program(const struct alignment *alignment, const char *const *files)
{
	auto_name_set struct name_set set = { 0 };
	size_t counts[BOTH_SIDES + 1] = { 0 };

	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = &alignment->profiles[side];

		for (uint32_t i = 0; i < profile->frame_count; i++) {
			const struct profile_frame *frame = &profile->frames[i];
			const char *name = profile->functions[frame->lines->function].name;

			if (!strcmp(profile->mappings[frame->mapping].path, files[side]) &&
			    *name != '[' && strcmp(name, "main") && strcmp(name, "_start"))
				name_set_add(&set, name, side);
		}
	}
	vector_for_each(sides, &set.sides)
		counts[*sides]++;
	return counts[BOTH_SIDES] && (counts[BOTH_SIDES] >= counts[1 << BEFORE] ||
				      counts[BOTH_SIDES] >= counts[1 << AFTER]);
}

/* People keep two builds as ./app-old and ./app-new. */
static void unify_main_program(struct aligner *aligner)
{
	struct alignment *alignment = aligner->alignment;
	const char *comms[SIDE_COUNT], *files[SIDE_COUNT];

	for (int side = 0; side < SIDE_COUNT; side++) {
		comms[side] = main_command(&alignment->profiles[side]);
		files[side] = file_of_command(&alignment->profiles[side], comms[side]);
		if (*files[side] ? has_file(&alignment->profiles[!side], files[side])
				 : profile_has_label(&alignment->profiles[!side], LABEL_COMM,
						     comms[side]))
			return;
	}
	if (!*comms[BEFORE] || !*comms[AFTER] || !are_one_program(alignment, files))
		return;
	for (uint32_t i = 0; i < alignment->profiles[BEFORE].mapping_count; i++) {
		if (*files[BEFORE] && !strcmp(aligner->mappings[BEFORE][i].path, files[BEFORE]))
			aligner->mappings[BEFORE][i].path = files[AFTER];
	}
	for (uint32_t i = 0; i < alignment->profiles[BEFORE].label_count; i++) {
		struct profile_label *label = &aligner->labels[BEFORE][i];

		if (label->text && !strcmp(label->key, LABEL_COMM) &&
		    !strcmp(label->text, comms[BEFORE]))
			label->text = comms[AFTER];
	}
	for (int side = 0; side < SIDE_COUNT; side++)
		alignment->programs[side] = *files[side] ? files[side] : comms[side];
}

/* As folded stacks do: they name code by a file and an offset, and do not say which build it was.
 */
static bool has_offsets_without_files(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		const struct profile_frame *frame = &profile->frames[i];
		const char *name =
			profile->functions[frame->lines[frame->line_count - 1].function].name;

		if (!*profile->mappings[frame->mapping].path && *name == '[' && strstr(name, "+0x"))
			return true;
	}
	return false;
}

/* Adds the names of the files in which an offset may mean two different functions. */
static void find_changed_files(const struct alignment *alignment, struct name_set *changed)
{
	auto_name_set struct name_set files = { 0 }, builds = { 0 };
	bool builds_unknown = has_offsets_without_files(&alignment->profiles[BEFORE]) ||
			      has_offsets_without_files(&alignment->profiles[AFTER]);

	for (int pass = 0; pass < 2; pass++) {
		for (int side = 0; side < SIDE_COUNT; side++) {
			const struct profile *profile = &alignment->profiles[side];

			for (uint32_t i = 0; i < profile->mapping_count; i++) {
				const struct profile_mapping *file = &profile->mappings[i];
				auto_mem char *build =
					xasprintf("%s/%s", file->build_id, file->path);

				if (!pass) {
					name_set_add(&files, file->path, side);
					name_set_add(&builds, build, side);
				} else if (!*file->build_id || builds_unknown ||
					   sides_with(&builds, build) !=
						   sides_with(&files, file->path)) {
					name_set_add(changed, file->path, side);
				}
			}
		}
	}
}

/* Code without a symbol is named by its address, which lasts only as long as its file's build. */
static void drop_changed_addresses(struct aligner *aligner)
{
	auto_name_set struct name_set changed = { 0 };
	regex_t address;

	find_changed_files(aligner->alignment, &changed);
	compile(&address, ADDRESS_NAME);
	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = &aligner->alignment->profiles[side];

		for (uint32_t i = 0; i < profile->frame_count; i++) {
			const struct profile_frame *frame = &profile->frames[i];
			const char *file = profile->mappings[frame->mapping].path;
			struct profile_function *function =
				&aligner->functions[side]
						   [frame->lines[frame->line_count - 1].function];
			const char *name = function->name;
			regmatch_t groups[2];

			if (!strchr("[0", *name) || !sides_with(&changed, file) ||
			    regexec(&address, name, ARRAY_SIZE(groups), groups, 0))
				continue;
			/* Folded stacks know a file only from such a name. */
			if (groups[1].rm_so >= 0 && (!*file || *file == '['))
				name = keep(aligner->alignment,
					    xasprintf("%.*s]", (int)groups[1].rm_eo, name));
			else
				name = keep(aligner->alignment,
					    xasprintf("[%s]", *file ? file : "unknown"));
			function->name = function->raw_name = name;
		}
	}
	regfree(&address);
}

void alignment_init(struct alignment *alignment, const struct profile *before,
		    const struct profile *after)
{
	struct aligner aligner = { .alignment = alignment };

	*alignment = (struct alignment){ .profiles = { *before, *after } };
	for (int side = 0; side < SIDE_COUNT; side++) {
		struct profile *profile = &alignment->profiles[side];

		profile->mappings = aligner.mappings[side] =
			keep_copy(alignment, profile->mappings, profile->mapping_count,
				  sizeof(*profile->mappings));
		profile->functions = aligner.functions[side] =
			keep_copy(alignment, profile->functions, profile->function_count,
				  sizeof(*profile->functions));
		profile->labels = aligner.labels[side] = keep_copy(
			alignment, profile->labels, profile->label_count, sizeof(*profile->labels));
	}
	unify_files(&aligner);
	unify_functions(&aligner);
	unify_main_program(&aligner);
	drop_changed_addresses(&aligner);
}

void alignment_deinit(struct alignment *alignment)
{
	vector_for_each(memory, &alignment->memory)
		free(*memory);
	vector_deinit(&alignment->memory);
}
