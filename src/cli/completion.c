#include "cli/completion.h"

#include <glob.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/config.h"
#include "cli/operands.h"
#include "target/targets_lookup.h"

static void print_heading(const char *kind, const char *word, const char *typed, FILE *out)
{
	fprintf(out, "%s\n%.*s\n", kind, (int)(typed - word), word);
}

/* Other users name tasks and cgroups. A word that cannot be shown as it is, is left out. */
static void offer(const char *word, const char *description, const char *typed, FILE *out)
{
	auto_mem char *shown_word = text_printable(word);
	auto_mem char *shown_description = text_printable(description);

	if (starts_with(word, typed) && !strcmp(word, shown_word))
		fprintf(out, "%s\t%s\n", word, shown_description);
}

static void offer_choices(const char *choices, const char *typed, FILE *out)
{
	auto_mem char *copy = xstrdup(choices);

	for (char *rest = copy, *word; (word = strtok_r(rest, " ", &rest));)
		offer(word, "", typed, out);
}

/* The pattern matches the tasks' directories in /proc. */
static void offer_tasks(const char *pattern, const char *typed, FILE *out)
{
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *id = basename(found.gl_pathv[i]);
		auto_mem char *path = xasprintf("%s/comm", found.gl_pathv[i]);
		auto_fclose FILE *file = starts_with(id, typed) ? fopen(path, "re") : NULL;
		char name[64];

		if (file && fgets(name, sizeof(name), file)) {
			name[strcspn(name, "\n")] = '\0';
			offer(id, name, typed, out);
		}
	}
	globfree(&found);
}

static void offer_cgroups(const char *typed, FILE *out)
{
	auto_mem char *mount = cgroup2_mount();
	const char *slash = strrchr(typed, '/');

	if (!mount)
		return;

	auto_mem char *parent = xstrndup(typed, slash ? slash + 1 - typed : 0);
	auto_mem char *path = xasprintf("%s/%s", starts_with(parent, mount) ? "" : mount, parent);
	auto_closedir DIR *directory = opendir(path);

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		auto_mem char *cgroup = xasprintf("%s%s/", parent, entry->d_name);

		if (entry->d_type == DT_DIR && *entry->d_name != '.')
			offer(cgroup, "", typed, out);
	}
}

/* `value` is the end of `word`. */
static void complete_value(const struct option_spec *option, const char *word, const char *value,
			   FILE *out)
{
	static const struct {
		const char *value_name, *kind;
	} for_the_shell[] = {
		{ "FILE", "files" },
		{ "DIR", "directories" },
		{ "USER", "users" },
		{ "EVENT", "events" },
	};
	const char *comma = strchr(option->value, ',') ? strrchr(value, ',') : NULL;
	const char *typed = comma ? comma + 1 : value;

	for (size_t i = 0; i < ARRAY_SIZE(for_the_shell); i++) {
		if (starts_with(option->value, for_the_shell[i].value_name)) {
			print_heading(for_the_shell[i].kind, word, typed, out);
			return;
		}
	}
	print_heading("words", word, typed, out);
	if (option->choices)
		offer_choices(option->choices, typed, out);
	else if (starts_with(option->value, "PID"))
		offer_tasks("/proc/[0-9]*", typed, out);
	else if (starts_with(option->value, "TID"))
		offer_tasks("/proc/[0-9]*/task/*", typed, out);
	else if (starts_with(option->value, "CGROUP"))
		offer_cgroups(typed, out);
}

static void offer_option(const struct subcommand *subcommand, const struct option_spec *option,
			 const char *typed, FILE *out)
{
	bool is_negative = starts_with(option->name, "no-");
	auto_mem char *name = xasprintf("--%s", option->name);
	auto_mem char *opposite = is_negative ? xasprintf("--%s", option->name + strlen("no-"))
					      : xasprintf("--no-%s", option->name);

	offer(name, option->help, typed, out);
	/* Shown unasked, the negations would double the list. */
	if ((is_negative || starts_with(typed, "--no-")) && config_is_read_by(subcommand) &&
	    option_find(subcommand, opposite + 2).negated)
		offer(opposite, "cancel the config file's setting", typed, out);
}

static void complete_option(const struct subcommand *subcommand, const char *typed, FILE *out)
{
	print_heading("words", typed, typed, out);
	for (const struct option_group *const *group = subcommand->groups; *group; group++) {
		for (const struct option_spec *option = (*group)->options; option->name; option++)
			offer_option(subcommand, option, typed, out);
	}
}

static const struct option_spec *find_by_letter(const struct subcommand *subcommand, char letter)
{
	for (const struct option_group *const *group = subcommand->groups; *group; group++) {
		for (const struct option_spec *option = (*group)->options; option->name; option++) {
			if (option->letter == letter)
				return option;
		}
	}
	return NULL;
}

/*
 * The option in a word such as "--sort=comm" or "-ap", if it takes a value. `value` is where that
 * starts, or NULL if it is the next word.
 */
static const struct option_spec *find_with_value(const struct subcommand *subcommand,
						 const char *word, const char **value)
{
	if (starts_with(word, "--")) {
		const char *end = strchrnul(word, '=');
		auto_mem char *name = xstrndup(word + 2, end - word - 2);
		struct named_option named = option_find(subcommand, name);

		*value = *end ? end + 1 : NULL;
		return named.spec && !named.negated && named.spec->value ? named.spec : NULL;
	}
	for (const char *letter = word + 1; *letter; letter++) {
		const struct option_spec *option = find_by_letter(subcommand, *letter);

		*value = letter[1] ? letter + 1 : NULL;
		if (option && option->value)
			return option;
	}
	return NULL;
}

static bool starts_command(const struct subcommand *subcommand, const char *operand,
			   bool after_dashes)
{
	uint64_t ns;

	if (subcommand->take_operands == operands_take_like_perf)
		return after_dashes || !parse_duration(operand, &ns);
	return after_dashes && subcommand->take_operands == operands_take_strictly;
}

static void complete_operand(const struct subcommand *subcommand, const char *typed, bool is_first,
			     FILE *out)
{
	const char *kind = "words";

	if (strstr(subcommand->operands, "FILE") || strstr(subcommand->operands, "OLD"))
		kind = "files";
	else if (strstr(subcommand->operands, "PATTERN"))
		kind = "events";
	print_heading(kind, typed, typed, out);
	for (size_t i = 0; is_first && subcommands[i]; i++) {
		if (subcommands[i]->name)
			offer(subcommands[i]->name, subcommands[i]->summary, typed, out);
	}
}

void completion_print(char *const *words, FILE *out)
{
	const struct subcommand *named = words[1] ? subcommand_find(words[0]) : NULL;
	const struct subcommand *subcommand = named ?: &default_subcommand;
	const struct option_spec *awaiting = NULL;
	bool after_dashes = false;

	for (int i = named ? 1 : 0; words[i]; i++) {
		const char *word = words[i], *value = NULL;
		bool is_last = !words[i + 1];

		if (awaiting) {
			if (is_last)
				complete_value(awaiting, word, word, out);
			awaiting = NULL;
		} else if (after_dashes || *word != '-') {
			if (starts_command(subcommand, word, after_dashes)) {
				fprintf(out, "command\n%d\n", i);
				return;
			}
			if (is_last)
				complete_operand(subcommand, word, i == 0, out);
		} else {
			const struct option_spec *option =
				find_with_value(subcommand, word, &value);

			if (is_last && option && value)
				complete_value(option, word, value, out);
			else if (is_last)
				complete_option(subcommand, word, out);
			awaiting = value ? NULL : option;
			after_dashes = !strcmp(word, "--");
		}
	}
}
