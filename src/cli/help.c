#include "cli/help.h"

#include <string.h>

#include "base/alloc.h"

#define PAGE_WIDTH 80
#define TEXT_COLUMN 26

static const char examples[] =
	"Examples:\n"
	"  bpfprof -e cycles:pp -F 4000 -a 10     the whole machine, for 10 seconds\n"
	"  bpfprof -- make -j8                    a command and its children\n"
	"  bpfprof -p 1234 --order self           a process, until Ctrl-C or its exit\n"
	"  bpfprof -G system.slice -s cgroup 30   which service uses the CPU\n"
	"  bpfprof -f 5 | flamegraph.pl >cpu.svg  a flame graph\n";

/* A term, and its text wrapped in a column beside it or, if the term is long, below. */
static void print_entry(const char *term, const char *text, FILE *out)
{
	int column = fprintf(out, "  %s", term);

	for (bool first = true; *text; first = false) {
		int length = strcspn(text, " ");

		if (first ? column >= TEXT_COLUMN - 1 : column + 1 + length > PAGE_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", column < TEXT_COLUMN ? TEXT_COLUMN - column : 1,
				  "", length, text);
		text += length + strspn(text + length, " ");
	}
	fputc('\n', out);
}

static void print_synopsis(const struct subcommand *subcommand, FILE *out)
{
	auto_mem char *synopsis = xasprintf("bpfprof %s%s[OPTIONS] %s", subcommand->name ?: "",
					    subcommand->name ? " " : "", subcommand->operands);

	print_entry(synopsis, subcommand->summary, out);
}

static void print_option(const struct option_spec *option, FILE *out)
{
	const char letter[] = { '-', option->letter, ',', '\0' };
	auto_mem char *term = xasprintf("%3s --%s%s%s", option->letter ? letter : "", option->name,
					option->value ? " " : "", option->value ?: "");

	print_entry(term, option->help, out);
}

void help_print(const struct subcommand *subcommand, FILE *out)
{
	fprintf(out, "%s\nUsage:\n", examples);
	for (size_t i = 0; subcommands[i]; i++) {
		if (!subcommand->name || subcommands[i] == subcommand)
			print_synopsis(subcommands[i], out);
	}
	fputs("\nA duration is 10, 0.5, 250ms, 5m, 2h or 7d. Without one, sampling ends at\n"
	      "SIGINT, SIGTERM or the targets' exit.\n",
	      out);

	for (const struct option_group *const *group = subcommand->groups; *group; group++) {
		fprintf(out, "\n%s:\n", (*group)->title);
		for (const struct option_spec *option = (*group)->options; option->name; option++)
			print_option(option, out);
	}
	fputs("\nExit status: 0, 1 for a failure, 2 for wrong usage; with a command, its status.\n",
	      out);
}
