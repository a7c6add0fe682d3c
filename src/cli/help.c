#include "cli/help.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "cli/config.h"
#include "cli/help_pages.h"

#define PAGE_WIDTH 80
#define TEXT_COLUMN 26

/* Wraps the text from `indent` on. It starts below if the line, at `column`, is already there. */
static void print_wrapped(const char *text, int column, int indent, FILE *out)
{
	for (bool first = true; *text; first = false) {
		int length = strcspn(text, " ");

		if (first ? column && column >= indent - 1 : column + 1 + length > PAGE_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", first || !column ? indent - column : 1, "",
				  length, text);
		text += length + strspn(text + length, " ");
	}
	fputc('\n', out);
}

static void print_entry(const char *term, const char *text, FILE *out)
{
	print_wrapped(text, fprintf(out, "  %s", term), TEXT_COLUMN, out);
}

static void print_paragraph(const char *label, const char *text, FILE *out)
{
	auto_mem char *paragraph = xasprintf("%s%s", label, text);

	fputc('\n', out);
	print_wrapped(paragraph, 0, 0, out);
}

static void print_examples(const struct help_example *examples, FILE *out)
{
	int width = 0;

	for (const struct help_example *example = examples; example->command; example++)
		width = MAX(width, (int)strlen(example->command));
	fputs("Examples:\n", out);
	for (const struct help_example *example = examples; example->command; example++)
		print_wrapped(example->purpose, fprintf(out, "  %s", example->command), width + 4,
			      out);
}

static void print_synopsis(const struct subcommand *subcommand, FILE *out)
{
	auto_mem char *synopsis = xasprintf("bpfprof %s%s[OPTIONS]%s%s", subcommand->name ?: "",
					    subcommand->name ? " " : "",
					    *subcommand->operands ? " " : "", subcommand->operands);

	print_entry(synopsis, subcommand->summary, out);
}

static void print_option(const struct subcommand *subcommand, const struct option_spec *option,
			 FILE *out)
{
	const char letter[] = { '-', option->letter, ',', '\0' };
	auto_mem char *term = xasprintf("%3s --%s%s%s%s", option->letter ? letter : "", option->name,
					option->value ? " " : option->optional_value ? "[=" : "", option->value ?: option->optional_value ?: "", option->optional_value ? "]" : "");

	print_entry(term, help_of_option(subcommand, option), out);
}

void help_print(const struct subcommand *subcommand, FILE *out)
{
	const struct help_page *page = help_page_of(subcommand);

	print_examples(page->examples, out);
	fputs("\nUsage:\n", out);
	for (size_t i = 0; subcommands[i]; i++) {
		if (!subcommand->name || subcommands[i] == subcommand)
			print_synopsis(subcommands[i], out);
	}
	print_paragraph("", page->details, out);

	for (const struct option_group *const *group = subcommand->groups; *group; group++) {
		fprintf(out, "\n%s:\n", (*group)->title);
		for (const struct option_spec *option = (*group)->options; option->name; option++)
			print_option(subcommand, option, out);
		if (*group == &general_option_group && config_is_read_by(subcommand))
			print_entry("    --no-OPTION",
				    "cancel what the config file sets for OPTION", out);
	}
	print_paragraph("Exit status: ", page->exit_status, out);
	fprintf(out, "\nMore: man bpfprof, and %s in the documentation.\n", page->document);
}
