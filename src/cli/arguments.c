#include "cli/arguments.h"

#include <getopt.h>
#include <string.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/config.h"

/* One subcommand's options. All but `letters` share their indexes. */
struct parser {
	const struct subcommand *subcommand;
	struct command_line given;
	VECTOR(const struct option_spec *) specs;
	string_list names;
	VECTOR(struct option) long_options;
	VECTOR(char) letters;
};

static void parser_free(struct parser *parser)
{
	if (!parser)
		return;
	vector_deinit(&parser->given.options);
	vector_deinit(&parser->specs);
	vector_deinit(&parser->names);
	vector_deinit(&parser->long_options);
	vector_deinit(&parser->letters);
	free(parser);
}
DEFINE_AUTO_FREE(parser)

static void parser_add(struct parser *parser, const struct option_spec *spec)
{
	vector_push(&parser->long_options,
		    (struct option){ .name = spec->name,
				     .has_arg = spec->value	       ? required_argument
						: spec->optional_value ? optional_argument
								       : no_argument });
	vector_push(&parser->specs, spec);
	vector_push(&parser->names, spec->name);
	if (spec->letter)
		vector_push(&parser->letters, spec->letter);
	if (spec->letter && spec->value)
		vector_push(&parser->letters, ':');
}

static struct parser *parser_new(const struct subcommand *subcommand)
{
	struct parser *parser = xcalloc(1, sizeof(*parser));

	parser->subcommand = subcommand;
	/* Stop at each operand, print nothing, and tell a missing value from an unknown option. */
	vector_push(&parser->letters, '+');
	vector_push(&parser->letters, ':');
	for (const struct option_group *const *group = subcommand->groups; *group; group++) {
		for (const struct option_spec *spec = (*group)->options; spec->name; spec++)
			parser_add(parser, spec);
	}
	vector_push(&parser->letters, '\0');
	vector_push(&parser->long_options, (struct option){ 0 });
	return parser;
}

static const struct option_spec *find_by_letter(const struct parser *parser, int letter)
{
	for (size_t i = 0; i < parser->specs.size; i++) {
		if (letter && parser->specs.items[i]->letter == letter)
			return parser->specs.items[i];
	}
	return NULL;
}

static const struct option_spec *find_by_name(const struct parser *parser, const char *name)
{
	for (size_t i = 0; i < parser->specs.size; i++) {
		if (!strcmp(parser->specs.items[i]->name, name))
			return parser->specs.items[i];
	}
	return NULL;
}

static const char *nearest_name(const struct parser *parser, const char *name)
{
	const char *nearest = suggest_nearest(name, parser->names.items, parser->names.size);

	/* Whole first words, as "percent" of "percent-limit", are no slip of the finger. */
	for (size_t i = 0; i < parser->names.size; i++) {
		const char *candidate = parser->names.items[i];

		if (starts_with(candidate, name) && candidate[strlen(name)] == '-')
			return candidate;
	}
	for (size_t i = 0; !nearest && *name && i < parser->names.size; i++) {
		if (starts_with(parser->names.items[i], name))
			nearest = parser->names.items[i];
	}
	return nearest;
}

static int refuse_option(const struct parser *parser, const char *dashes, const char *name,
			 const char *meant, struct error *err)
{
	if (meant)
		return error_usage(err, "unknown option '%s%s': did you mean '--%s'?", dashes, name,
				   meant);
	return error_usage(err, "unknown option '%s%s': see 'bpfprof %s --help'", dashes, name,
			   parser->subcommand->name ?: "record");
}

/* `letters` may be several short options, or a long one that lacks a dash. */
static int refuse_letter(const struct parser *parser, const char *letters, char letter,
			 struct error *err)
{
	const char *meant = strlen(letters) > 2 ? nearest_name(parser, letters) : NULL;

	return refuse_option(parser, "-", meant ? letters : (char[]){ letter, '\0' }, meant, err);
}

static int take_negation(struct parser *parser, struct named_option option, const char *word,
			 struct settings *settings, struct error *err)
{
	if (strchr(word, '='))
		return error_usage(err, "%.*s takes no value: remove the '='",
				   (int)strcspn(word, "="), word);
	option_negate(option.spec, settings);
	vector_push(&parser->given.options, option);
	optind++;
	return 0;
}

/* Takes the next option in argv[optind]. */
static int take_option(struct parser *parser, int argc, char *const *argv,
		       struct settings *settings, struct error *err)
{
	const char *word = argv[optind];
	bool is_long = word[1] == '-';
	const char *dashes = is_long ? "--" : "-";
	auto_mem char *name = xstrndup(word + strlen(dashes), strcspn(word + strlen(dashes), "="));
	const struct option_spec *spec = find_by_name(parser, name);
	struct named_option named = option_find(parser->subcommand, name);

	if (is_long && named.negated)
		return take_negation(parser, named, word, settings, err);
	/*
	 * No abbreviations, which a later option could make ambiguous; and "-pid 1" is a mistake,
	 * not "-p id 1".
	 */
	if (is_long != (spec != NULL))
		return refuse_option(parser, dashes, name, nearest_name(parser, name), err);

	int code = getopt_long(argc, argv, parser->letters.items, parser->long_options.items, NULL);

	if (!is_long)
		spec = find_by_letter(parser, code == '?' || code == ':' ? optopt : code);
	if (!spec)
		return refuse_letter(parser, name, optopt, err);
	if (code == '?')
		return error_usage(err, "--%s takes no value: remove the '='", name);
	if (code == ':')
		return error_usage(err, "%s needs a value: write %s %s", word, word, spec->value);
	vector_push(&parser->given.options, option_find(parser->subcommand, spec->name));
	return option_apply(spec, optarg, settings, err);
}

static int take_words(struct parser *parser, int argc, char *const *argv, struct settings *settings,
		      struct error *err)
{
	const struct subcommand *subcommand = parser->subcommand;
	int dashes_at = -1;

	for (optind = subcommand->name ? 2 : 1;
	     optind < argc && !settings->help && !settings->version;) {
		const char *word = argv[optind];
		bool after_dashes = dashes_at >= 0;
		int used = 1;

		if (after_dashes || word[0] != '-' || !word[1])
			used = subcommand->take_operands(settings, argv + optind, after_dashes,
							 err);
		else if (!strcmp(word, "--"))
			dashes_at = optind;
		else /* getopt_long() moves optind itself */
			used = take_option(parser, argc, argv, settings, err);
		if (used < 0)
			return -1;
		optind += used;
	}
	/* Most likely an empty variable in a script, which must not start an endless run. */
	if (dashes_at == argc - 1)
		return error_usage(err, "nothing follows '--': add the command, or remove it");
	return 0;
}

/* The words are read twice: to learn what they overrule in the config, and then on top of it. */
int arguments_parse(int argc, char *const *argv, const struct subcommand **ret,
		    struct settings *settings, struct error *err)
{
	const struct subcommand *named = argc > 1 ? subcommand_find(argv[1]) : NULL;
	auto_free(parser) struct parser *parser = parser_new(named ?: &default_subcommand);
	auto_free(settings) struct settings *trial = settings_new();

	*ret = parser->subcommand;
	if (take_words(parser, argc, argv, trial, err) < 0)
		return -1;
	parser->given.has_command = trial->targets.command;
	parser->given.has_files = named == &report_subcommand && trial->operands.size;
	if (!trial->help && !trial->version &&
	    config_apply(parser->subcommand, &parser->given, settings, err) < 0)
		return -1;
	return take_words(parser, argc, argv, settings, err);
}
