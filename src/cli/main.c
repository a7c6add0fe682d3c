#include <fcntl.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/completion.h"
#include "cli/help.h"
#include "cli/manual.h"

/* Else a descriptor of ours would take a closed stream's number, and receive its text. */
static void reserve_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	cleanup_fd(&fd);
}

static int finish_stdout(void)
{
	struct error err;

	if (fflush(stdout) == 0 && !ferror(stdout))
		return EXIT_SUCCESS;
	error_fill_errno(&err, "cannot write to stdout");
	return fail(&err);
}

/* `bpfprof help [COMMAND]`. */
static int print_help(const char *word)
{
	const struct subcommand *subcommand = word ? subcommand_find(word) : &default_subcommand;
	const char *nearest = subcommand ? NULL : subcommand_nearest(word);

	if (subcommand) {
		help_print(subcommand, stdout);
		return finish_stdout();
	}
	if (nearest)
		note("there is no command '%.100s': did you mean '%s'?", word, nearest);
	else
		note("there is no command '%.100s': 'bpfprof help' lists them", word);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	auto_free(settings) struct settings *settings = settings_new();
	const struct subcommand *subcommand;
	struct error err;

	reserve_standard_descriptors();
	if (argc > 2 && !strcmp(argv[1], "__complete")) {
		completion_print(argv + 2, stdout);
		return finish_stdout();
	}
	if (argc == 2 && !strcmp(argv[1], "__manual")) {
		manual_print(stdout);
		return finish_stdout();
	}
	if (argc > 1 && !strcmp(argv[1], "help"))
		return print_help(argv[2]);
	if (arguments_parse(argc, argv, &subcommand, settings, &err) < 0)
		return fail(&err);

	if (settings->help)
		help_print(subcommand, stdout);
	else if (settings->version)
		puts("bpfprof " BPFPROF_VERSION);
	else
		return subcommand->run(settings);
	return finish_stdout();
}
