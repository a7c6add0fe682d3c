#include "report/frame_rules.h"

#include "base/alloc.h"
#include "report/report.h"
#include "report/system_code.h"

/* Returns how many functions match. */
static size_t mark_matches(const struct profile *profile, const struct report_options *options,
			   const char *pattern, enum frame_fate fate, uint8_t *fates)
{
	regex_t compiled;
	size_t count = 0;

	if (!pattern || regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB))
		return 0;
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];
		bool is_raw = (!options->demangle && *function->raw_name) || !*function->name;

		if (regexec(&compiled, is_raw ? function->raw_name : function->name, 0, NULL, 0))
			continue;
		fates[i] = fate;
		count++;
	}
	regfree(&compiled);
	return count;
}

static void hide_system_code(struct frame_rules *rules)
{
	const struct profile *profile = rules->profile;
	struct system_code code;

	system_code_init(&code);
	for (uint32_t i = 0; i < profile->mapping_count; i++)
		rules->is_mapping_hidden[i] = system_code_has_mapping(&code, &profile->mappings[i]);
	for (uint32_t i = 0; i < profile->function_count; i++)
		rules->function_fates[i] = system_code_has_function(&code, &profile->functions[i])
						   ? FRAME_HIDDEN
						   : FRAME_SHOWN;
	system_code_deinit(&code);
}

void frame_rules_init(struct frame_rules *rules, const struct profile *profile,
		      const struct report_options *options)
{
	*rules = (struct frame_rules){
		.profile = profile,
		.choice = options->frames,
		.function_fates = xcalloc(profile->function_count + 1UL, 1),
		.is_mapping_hidden = xcalloc(profile->mapping_count + 1UL, sizeof(bool)),
	};
	if (options->frames == FRAMES_APP)
		hide_system_code(rules);
	mark_matches(profile, options, options->hidden, FRAME_HIDDEN, rules->function_fates);
	mark_matches(profile, options, options->collapsed, FRAME_COLLAPSED, rules->function_fates);
}

void frame_rules_deinit(struct frame_rules *rules)
{
	free(rules->function_fates);
	free(rules->is_mapping_hidden);
}

static bool is_of_a_hidden_kind(const struct frame_rules *rules, const struct profile_frame *frame)
{
	if (rules->profile->mappings[frame->mapping].kind == CODE_MARKER)
		return false;
	if (rules->choice == FRAMES_MANAGED || rules->choice == FRAMES_NATIVE)
		return frame_is_managed(rules->profile, frame) == (rules->choice == FRAMES_NATIVE);
	return rules->is_mapping_hidden[frame->mapping];
}

enum frame_fate frame_rules_apply(const struct frame_rules *rules, struct profile_frame *frame,
				  struct profile_line *room)
{
	struct profile_line *end = room + frame->line_count, *kept = end;
	bool is_hidden = is_of_a_hidden_kind(rules, frame);
	enum frame_fate fate = FRAME_SHOWN;

	for (uint32_t i = frame->line_count; fate != FRAME_COLLAPSED && i--;) {
		fate = rules->function_fates[frame->lines[i].function];
		if (fate == FRAME_COLLAPSED || (fate == FRAME_SHOWN && !is_hidden))
			*--kept = frame->lines[i];
	}
	if (kept == end)
		return FRAME_HIDDEN;
	frame->lines = kept;
	frame->line_count = end - kept;
	return fate == FRAME_COLLAPSED ? FRAME_COLLAPSED : FRAME_SHOWN;
}

void frame_rules_note_unmatched(const struct profile *profile, const struct report_options *options)
{
	auto_mem uint8_t *fates = xcalloc(profile->function_count + 1UL, 1);
	const char *patterns[][2] = { { "--hide", options->hidden },
				      { "--collapse", options->collapsed } };

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		if (patterns[i][1] && profile->function_count &&
		    !mark_matches(profile, options, patterns[i][1], FRAME_HIDDEN, fates))
			note("%s '%.200s' matches nothing: -s symbol shows the functions' names",
			     patterns[i][0], patterns[i][1]);
	}
}
