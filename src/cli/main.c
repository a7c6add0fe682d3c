#include <fcntl.h>

#include "cli/arguments.h"
#include "cli/help.h"

/* Else a descriptor of ours would take a closed stream's number, and receive its text. */
static void reserve_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	cleanup_fd(&fd);
}

int main(int argc, char **argv)
{
	auto_free(settings) struct settings *settings = settings_new();
	const struct subcommand *subcommand;
	struct error err;

	reserve_standard_descriptors();
	if (arguments_parse(argc, argv, &subcommand, settings, &err) < 0)
		return fail(&err);

	if (settings->help)
		help_print(subcommand, stdout);
	else if (settings->version)
		puts("bpfprof " BPFPROF_VERSION);
	else
		return subcommand->run(settings);

	if (fflush(stdout) == 0 && !ferror(stdout))
		return EXIT_SUCCESS;
	error_fill_errno(&err, "cannot write to stdout");
	return fail(&err);
}
