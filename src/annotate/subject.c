#include "annotate/subject.h"

#include <errno.h>
#include <string.h>

#include "annotate/shares.h"
#include "base/alloc.h"
#include "base/intern.h"
#include "base/suggest.h"
#include "base/text.h"
#include "report/short_name.h"

#define MAX_CANDIDATES 10

struct subject_key {
	uint32_t is_managed, file, name;
};

static const struct profile_function *function_at(const struct profile *profile,
						  const struct profile_frame *frame, uint32_t depth)
{
	return &profile->functions[frame->lines[depth].function];
}

static const char *raw_name_of(const struct profile_function *function)
{
	return *function->raw_name ? function->raw_name : function->name;
}

static int compare_heat(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;

	return compare_numbers(b->self, a->self)
		       ?: compare_numbers(b->total, a->total)
				  ?: compare_numbers(a->frames.items[0], b->frames.items[0]);
}

static bool is_named(const struct profile_function *function, const char *name)
{
	return !strcmp(function->name, name) || !strcmp(function->raw_name, name);
}

/* NAME, or NAME@FILE with the file's name or path. */
static bool is_meant(const struct subject *subject, const char *symbol)
{
	const char *path = subject->path;

	for (const char *at = symbol; (at = strchr(at, '@')); at++) {
		auto_mem char *name = xstrndup(symbol, at - symbol);

		if (is_named(subject->function, name) &&
		    (!strcmp(at + 1, path) || !strcmp(at + 1, basename(path))))
			return true;
	}
	return is_named(subject->function, symbol);
}

static struct subject subject_at(const struct profile *profile, const struct profile_frame *frame,
				 uint32_t depth)
{
	struct subject subject = { .mapping = &profile->mappings[frame->mapping],
				   .function = function_at(profile, frame, depth) };

	subject.is_managed = *subject.function->file && frame_is_managed(profile, frame);
	subject.path = subject.is_managed ? subject.function->file : subject.mapping->path;
	return subject;
}

/* A JIT inlines a function in one tier and not in another, so the one that is asked for wins. */
static struct subject subject_of(const struct profile *profile, const struct profile_frame *frame,
				 const char *symbol)
{
	for (uint32_t depth = frame->line_count; symbol && depth--;) {
		struct subject inlined = subject_at(profile, frame, depth);

		if (inlined.is_managed && is_meant(&inlined, symbol))
			return inlined;
	}
	return subject_at(profile, frame, frame->line_count - 1);
}

static void gather(struct subjects *subjects, const struct profile *profile,
		   const struct selection *selection, const char *symbol)
{
	auto_mem uint32_t *groups = xcalloc(profile->frame_count + 1, sizeof(*groups));
	auto_intern struct intern names = { 0 }, keys = INTERN_FIXED(struct subject_key);

	vector_for_each(sample, &selection->samples) {
		for_each_node(node, profile, sample->stack) {
			const struct profile_frame *frame = &profile->frames[node->value];

			if (groups[node->value] != NO_GROUP ||
			    profile->mappings[frame->mapping].kind == CODE_MARKER)
				continue;

			struct subject subject = subject_of(profile, frame, symbol);
			struct subject_key key = {
				.is_managed = subject.is_managed,
				.file = subject.is_managed ? intern_add_string(&names, subject.path)
							   : frame->mapping,
				.name = intern_add_string(&names, raw_name_of(subject.function)),
			};
			uint32_t index = intern_add(&keys, &key, sizeof(key));

			if (index == subjects->all.size)
				vector_push(&subjects->all, subject);
			vector_push(&subjects->all.items[index].frames, node->value);
			groups[node->value] = index + 1;
		}
	}

	auto_mem struct share *shares = shares_weigh(profile, selection, groups, keys.count);

	for (size_t i = 0; i < subjects->all.size; i++) {
		subjects->all.items[i].self = shares[i + 1].self;
		subjects->all.items[i].total = shares[i + 1].total;
	}
	vector_sort(&subjects->all, compare_heat);
}

static bool holds_inlined(const struct profile *profile, const struct subject *subject,
			  const char *name)
{
	vector_for_each(id, &subject->frames) {
		const struct profile_frame *frame = &profile->frames[*id];

		for (uint32_t depth = 0; depth + 1 < frame->line_count; depth++) {
			if (is_named(function_at(profile, frame, depth), name))
				return true;
		}
	}
	return false;
}

/* The shortest way to name it that fits no other function. */
static char *spelling_of(const struct subjects *subjects, const struct subject *subject)
{
	const char *name = subject->function->name, *raw = raw_name_of(subject->function);
	bool overloaded = false, elsewhere = false;

	vector_for_each(other, &subjects->all) {
		if (other == subject || strcmp(other->function->name, name) != 0)
			continue;
		overloaded |= strcmp(raw_name_of(other->function), raw) != 0;
		elsewhere |= strcmp(other->path, subject->path) != 0;
	}
	return xasprintf("%s%s%s", overloaded ? raw : name, elsewhere ? "@" : "",
			 elsewhere ? subject->path : "");
}

static int refuse(const struct subjects *subjects, uint64_t whole, const char *symbol,
		  const char *problem, struct error *err)
{
	auto_mem char *list = xstrdup("");
	size_t shown = 0;

	for (; shown < subjects->chosen.size && shown < MAX_CANDIDATES; shown++) {
		const struct subject *subject = subjects->chosen.items[shown];
		auto_mem char *before = list, *spelling = spelling_of(subjects, subject);

		list = xasprintf("%s%s '%s' (%.2f%%)", before, shown ? "," : "", spelling,
				 whole ? 100.0 * subject->self / whole : 0);
	}
	return error_usage(err, "'%.200s' %s:%s%s", symbol, problem, list,
			   shown < subjects->chosen.size ? ", ..." : "");
}

static int refuse_unknown(struct subjects *subjects, const struct profile *profile, uint64_t whole,
			  const char *symbol, struct error *err)
{
	vector_for_each(subject, &subjects->all) {
		if (holds_inlined(profile, subject, symbol))
			vector_push(&subjects->chosen, subject);
	}
	if (subjects->chosen.size)
		return refuse(subjects, whole, symbol,
			      "was inlined; annotate a function that holds it", err);
	vector_for_each(subject, &subjects->all) {
		const char *name = subject->function->name;

		if (strcasestr(name, symbol) || suggest_nearest(symbol, &name, 1))
			vector_push(&subjects->chosen, subject);
	}
	if (subjects->chosen.size)
		return refuse(subjects, whole, symbol, "has no samples; these names are like it",
			      err);
	vector_for_each(subject, &subjects->all)
		vector_push(&subjects->chosen, subject);
	return refuse(subjects, whole, symbol, "has no samples; the hottest functions are", err);
}

/* As a terminal shows it, and with or without the suffix of a clone, such as .isra.0. */
static void choose_by_short_name(struct subjects *subjects, const char *symbol)
{
	vector_for_each(subject, &subjects->all) {
		auto_mem char *name = short_name(subject->function->name);

		if (!subject->is_managed && starts_with(name, symbol) &&
		    strchr(".", name[strlen(symbol)]) && !strstr(name, ".cold"))
			vector_push(&subjects->chosen, subject);
	}
}

int subjects_choose(struct subjects *subjects, const struct profile *profile,
		    const struct selection *selection, const char *symbol, struct error *err)
{
	gather(subjects, profile, selection, symbol);
	if (!subjects->all.size)
		return error_set(err, ENOENT,
				 "the event has no samples to annotate: record for longer, or "
				 "choose another with --event");
	if (!symbol) {
		vector_push(&subjects->chosen, subjects->all.items);
		return 0;
	}
	vector_for_each(subject, &subjects->all) {
		if (is_meant(subject, symbol))
			vector_push(&subjects->chosen, subject);
	}
	if (!subjects->chosen.size)
		choose_by_short_name(subjects, symbol);
	if (!subjects->chosen.size)
		return refuse_unknown(subjects, profile, selection->whole, symbol, err);

	const struct subject *first = subjects->chosen.items[0];

	vector_for_each(other, &subjects->chosen) {
		if (strcmp(raw_name_of((*other)->function), raw_name_of(first->function)) != 0 ||
		    strcmp((*other)->path, first->path) != 0)
			return refuse(subjects, selection->whole, symbol,
				      "is ambiguous; name one of", err);
	}
	return 0;
}

const struct profile_line *subject_line(const struct profile *profile,
					const struct subject *subject, uint32_t frame)
{
	const struct profile_frame *code = &profile->frames[frame];
	uint32_t depth = code->line_count - 1;

	while (subject->is_managed && depth &&
	       strcmp(function_at(profile, code, depth)->name, subject->function->name) != 0)
		depth--;
	return &code->lines[depth];
}

uint64_t subject_position(const struct profile *profile, const struct subject *subject,
			  uint32_t frame)
{
	return subject->is_managed ? subject_line(profile, subject, frame)->line
				   : profile->frames[frame].address;
}

void subjects_deinit(struct subjects *subjects)
{
	vector_for_each(subject, &subjects->all)
		vector_deinit(&subject->frames);
	vector_deinit(&subjects->all);
	vector_deinit(&subjects->chosen);
}
