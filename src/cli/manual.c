#include "cli/manual.h"

#include "cli/help_pages.h"

/* With the escapes that keep dashes and quotes fit for pasting into a shell. */
static void print_text(const char *text, FILE *out)
{
	if (*text == '.')
		fputs("\\&", out);
	for (; *text; text++) {
		if (*text == '-')
			fputs("\\-", out);
		else if (*text == '\'')
			fputs("\\(aq", out);
		else if (*text == '\\')
			fputs("\\e", out);
		else
			fputc(*text, out);
	}
}

static void print_between(const char *before, const char *text, const char *after, FILE *out)
{
	fputs(before, out);
	print_text(text, out);
	fputs(after, out);
}

static void print_subcommand(const struct subcommand *subcommand, FILE *out)
{
	const struct help_page *page = help_page_of(subcommand);

	fprintf(out, ".SS bpfprof %s [OPTIONS] ", subcommand->name);
	print_between("", subcommand->operands, "\n", out);
	print_between("", subcommand->summary, "\n", out);
	print_between(".PP\n", page->details, "\n", out);
	for (const struct help_example *example = page->examples; example->command; example++) {
		print_between(".TP\n\\fB", example->command, "\\fR\n", out);
		print_between("", example->purpose, "\n", out);
	}
	print_between(".PP\nSee \\fI", page->document, "\\fR.\n", out);
}

static bool takes(const struct subcommand *subcommand, const struct option_group *group)
{
	const struct option_group *const *own = subcommand->groups;

	while (*own && *own != group)
		own++;
	return *own && subcommand->name;
}

static const struct subcommand *first_to_take(const struct option_group *group)
{
	const struct subcommand *const *subcommand = subcommands;

	while (*subcommand && !takes(*subcommand, group))
		subcommand++;
	return *subcommand;
}

static void print_group(const struct option_group *group, FILE *out)
{
	const char *separator = "For ";

	print_between(".SS ", group->title, "\n", out);
	for (size_t i = 0; subcommands[i]; i++) {
		if (takes(subcommands[i], group)) {
			fprintf(out, "%s\\fB%s\\fR", separator, subcommands[i]->name);
			separator = ", ";
		}
	}
	fputs(".\n", out);
	for (const struct option_spec *option = group->options; option->name; option++) {
		fputs(".TP\n", out);
		if (option->letter)
			fprintf(out, "\\fB\\-%c\\fR, ", option->letter);
		print_between("\\fB\\-\\-", option->name, "\\fR", out);
		if (option->value)
			print_between(" \\fI", option->value, "\\fR", out);
		if (option->optional_value)
			print_between("[=\\fI", option->optional_value, "\\fR]", out);
		print_between("\n", option->help, "\n", out);
	}
}

void manual_print(FILE *out)
{
	fputs(".SH SUBCOMMANDS\n", out);
	for (size_t i = 0; subcommands[i]; i++) {
		if (subcommands[i]->name)
			print_subcommand(subcommands[i], out);
	}
	fputs(".SH OPTIONS\n", out);
	print_group(&general_option_group, out);
	for (size_t i = 0; subcommands[i]; i++) {
		for (const struct option_group *const *group = subcommands[i]->groups; *group;
		     group++) {
			if (*group != &general_option_group &&
			    first_to_take(*group) == subcommands[i])
				print_group(*group, out);
		}
	}
}
