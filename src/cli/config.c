#include "cli/config.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/config_file.h"
#include "event/source_names.h"

#define NEGATION "no-"
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* In rising order of rank: a live run reads [report] and then [record]. */
static const struct section {
	const char *name;
	const char *const *owners; /* the subcommands whose options are its keys */
	const char *const *guests; /* others that read it */
} sections[] = {
	{ "report", WORDS("report", "diff", "annotate"), WORDS("record", "top") },
	{ "record", WORDS("record", "top"), WORDS(NULL) },
	{ "daemon", WORDS("daemon"), WORDS(NULL) },
};

/* Options that answer one question, so that giving one of them overrules them all. */
static const char *const *const families[] = {
	WORDS("freq", "count"),	      WORDS("events", "event"),
	WORDS("off-cpu", "wall"),     WORDS("output", "format", "folded"),
	WORDS("graph", "show-graph"), WORDS("group", "ratio"),
};

struct entry {
	struct named_option option;
	const char *value, *path;
	int line_number;
	unsigned int file_rank;
	const struct section *section;
};

struct gathering {
	const struct subcommand *subcommand;
	VECTOR(struct entry) entries;
};

static bool is_among(const char *word, const char *const *words)
{
	while (*words && strcasecmp(word, *words))
		words++;
	return *words;
}

static struct named_option find_exactly(const struct subcommand *subcommand, const char *name,
					bool negated)
{
	for (const struct option_group *const *group = subcommand->groups; *group; group++) {
		for (const struct option_spec *spec = (*group)->options; spec->name; spec++) {
			if (!strcmp(spec->name, name) &&
			    !(negated && *group == &general_option_group))
				return (struct named_option){ spec, *group, negated };
		}
	}
	return (struct named_option){ 0 };
}

struct named_option option_find(const struct subcommand *subcommand, const char *name)
{
	struct named_option option = find_exactly(subcommand, name, false);
	auto_mem char *opposite = !starts_with(name, NEGATION) ? xasprintf(NEGATION "%s", name)
							       : xstrdup(name + strlen(NEGATION));

	return option.spec ? option : find_exactly(subcommand, opposite, true);
}

void option_negate(const struct option_spec *spec, struct settings *settings)
{
	if (!spec->apply)
		*(bool *)((char *)settings + spec->flag_offset) = !spec->flag_value;
}

static bool has_key(const struct section *section, const char *key)
{
	for (const char *const *owner = section->owners; *owner; owner++) {
		struct named_option option = option_find(subcommand_find(*owner), key);

		if (option.spec && option.group != &general_option_group)
			return true;
	}
	return false;
}

static void list_keys(const struct subcommand *subcommand, string_list *keys)
{
	for (const struct option_group *const *group = subcommand->groups; *group; group++) {
		for (const struct option_spec *spec = (*group)->options; spec->name; spec++) {
			if (*group != &general_option_group)
				vector_push(keys, spec->name);
		}
	}
}

static int refuse_key(const struct section *section, const char *key, struct error *err)
{
	auto_vector string_list keys = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (has_key(&sections[i], key))
			return error_usage(err, "'%s' is no key of [%s]: move it to [%s]", key,
					   section->name, sections[i].name);
	}
	if (strpbrk(key, " \t"))
		return error_usage(err, "'%.100s' is no key: write 'key = value'", key);
	for (const char *const *owner = section->owners; *owner; owner++)
		list_keys(subcommand_find(*owner), &keys);

	const char *nearest = suggest_nearest(key, keys.items, keys.size);

	if (nearest)
		return error_usage(err, "unknown key '%.100s' in [%s]: did you mean '%s'?", key,
				   section->name, nearest);
	return error_usage(
		err,
		"unknown key '%.100s' in [%s]: the keys are the long options in 'bpfprof %s --help'",
		key, section->name, section->name);
}

static int find_section(const struct config_line *line, const struct section **ret,
			struct error *err)
{
	const char *names[ARRAY_SIZE(sections)];

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		names[i] = sections[i].name;
		if (!strcmp(line->section, names[i])) {
			*ret = &sections[i];
			return 0;
		}
	}
	if (!*line->section)
		return error_usage(
			err,
			"'%.100s' is in no section: put [record], [report] or [daemon] above it",
			line->key);

	auto_mem char *advice = suggest_advice(line->section, names, ARRAY_SIZE(names));
	return error_usage(err, "the section above, [%s], is unknown: %s", line->section, advice);
}

static const char *name_of(const struct subcommand *subcommand)
{
	return subcommand->name ?: "record";
}

static bool reads(const struct subcommand *subcommand, const struct section *section)
{
	return is_among(name_of(subcommand), section->owners) ||
	       is_among(name_of(subcommand), section->guests);
}

bool config_is_read_by(const struct subcommand *subcommand)
{
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (reads(subcommand, &sections[i]))
			return true;
	}
	return false;
}

/* Settings borrow their strings, so these last as long as the command line's. */
static const char *kept(const char *text)
{
	static string_list all;

	vector_push(&all, xstrdup(text));
	return all.items[all.size - 1];
}

static int read_value(const struct config_line *line, struct entry *entry, struct error *err)
{
	const struct option_spec *spec = entry->option.spec;

	if (spec->value && !entry->option.negated) {
		if (!line->value || !*line->value)
			return error_usage(err, "'%s' needs a value: write '%s = %s'", line->key,
					   line->key, spec->value);
		entry->value = kept(line->value);
	} else if (spec->optional_value && !entry->option.negated && line->value &&
		   isdigit((unsigned char)*line->value) && strcmp(line->value, "0")) {
		entry->value = kept(line->value);
	} else if (line->value && !is_among(line->value, WORDS("true", "yes", "on", "1"))) {
		if (!is_among(line->value, WORDS("false", "no", "off", "0")))
			return error_usage(err, "'%s' is true or false, not '%.100s'", line->key,
					   line->value);
		entry->option.negated = !entry->option.negated;
	}
	return 0;
}

static bool names_probe(const char *events)
{
	for (const char *at = events; *(at += strspn(at, ",{ \t")); at += strcspn(at, ",{ \t")) {
		auto_mem char *name = xstrndup(at, strcspn(at, ",}/: \t"));
		const char *place;

		if (source_named(at, &place) || source_named(name, &place))
			return true;
	}
	return false;
}

/* A sudo rule may allow one command line only. Its user's file must not add paths or targets,
 * place probes, or reveal command lines. */
static bool is_harmless(const struct entry *entry)
{
	const struct option_spec *spec = entry->option.spec;

	if (is_among(spec->name, WORDS("events", "event")) && names_probe(entry->value ?: ""))
		return false;
	return (entry->option.group == &output_option_group ||
		entry->option.group == &event_option_group) &&
	       !is_among(spec->value ?: "", WORDS("PLACE", "FILE", "DIR", "PATH", "URL")) &&
	       !is_among(spec->name, WORDS("heap", "no-preload", "cmdline"));
}

static int gather(void *context, const struct config_line *line, struct error *err)
{
	struct gathering *gathering = context;
	struct entry entry = { .option = option_find(gathering->subcommand, line->key),
			       .line_number = line->number,
			       .file_rank = line->file_rank };

	if (find_section(line, &entry.section, err) < 0)
		return -1;
	if (!reads(gathering->subcommand, entry.section))
		return 0;
	if (!has_key(entry.section, line->key))
		return refuse_key(entry.section, line->key, err);
	if (!entry.option.spec)
		return 0;
	if (read_value(line, &entry, err) < 0)
		return -1;
	/* "no-focus = false" says nothing. */
	if (entry.option.spec->value && !entry.option.negated && !entry.value)
		return 0;
	if (line->lesser_owner && !is_harmless(&entry)) {
		note("%s:%d: ignoring '%s', which root takes only from its own files or from BPFPROF_CONFIG",
		     line->path, line->number, line->key);
		return 0;
	}
	entry.path = kept(line->path);
	vector_push(&gathering->entries, entry);
	return 0;
}

static bool are_same(struct named_option a, struct named_option b)
{
	return a.spec == b.spec ||
	       (!a.spec->apply && !b.spec->apply && a.spec->flag_offset == b.spec->flag_offset);
}

static bool is_target(struct named_option option)
{
	return option.group == &target_option_group || option.group == &named_target_option_group;
}

/* --no-output cancels `output` alone, where -o also overrules `format`. */
static bool overrules(struct named_option winner, struct named_option loser)
{
	if (winner.negated || are_same(winner, loser))
		return are_same(winner, loser);
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		if (is_among(winner.spec->name, families[i]) &&
		    is_among(loser.spec->name, families[i]))
			return true;
	}
	return is_target(winner) && is_target(loser);
}

static bool loses_to_command_line(const struct entry *entry, const struct command_line *given)
{
	vector_for_each(option, &given->options) {
		if (overrules(*option, entry->option))
			return true;
	}
	return (given->has_command && is_target(entry->option)) ||
	       (given->has_files &&
		is_among(entry->option.spec->name, WORDS("store", "since", "until")));
}

static bool loses_to_entry(const struct entry *entry, const struct gathering *gathering)
{
	vector_for_each(other, &gathering->entries) {
		if (other->file_rank > entry->file_rank && overrules(other->option, entry->option))
			return true;
		if (other->file_rank == entry->file_rank && other->section > entry->section &&
		    are_same(other->option, entry->option))
			return true;
	}
	return false;
}

static int apply_entries(const struct gathering *gathering, const struct command_line *given,
			 struct settings *settings, struct error *err)
{
	vector_for_each(entry, &gathering->entries) {
		if (loses_to_command_line(entry, given) || loses_to_entry(entry, gathering))
			continue;
		if (entry->option.negated)
			option_negate(entry->option.spec, settings);
		else if (option_apply(entry->option.spec, entry->value, settings, err) < 0)
			return config_blame(entry->path, entry->line_number, err);
	}
	return 0;
}

int config_apply(const struct subcommand *subcommand, const struct command_line *given,
		 struct settings *settings, struct error *err)
{
	struct gathering gathering = { .subcommand = subcommand };
	bool reads_any = false;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		reads_any |= reads(subcommand, &sections[i]);
	if (!reads_any)
		return 0;

	int rc = config_files_read(gather, &gathering, err)
			 ?: apply_entries(&gathering, given, settings, err);

	vector_deinit(&gathering.entries);
	return rc;
}
