#include "cli/progress.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/clock.h"

#define ERASE_LINE "\r\033[K"
#define USUAL_WIDTH 80

bool progress_possible(void)
{
	return isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

/* A terminal that does not control us has no foreground to ask about. */
static bool in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

void progress_show(uint64_t elapsed_ns, uint64_t duration_ns, struct recorder_progress progress)
{
	struct winsize window = { 0 };

	if (in_background())
		return;

	auto_mem char *limit = duration_ns
				       ? xasprintf(" of %.10g", (double)duration_ns / NS_PER_SECOND)
				       : xstrdup("");
	auto_mem char *line = xasprintf(
		"Sampling: %.1f%s s, %" PRIu64 " samples, %" PRIu64 " lost (Ctrl-C to stop)",
		(double)elapsed_ns / NS_PER_SECOND, limit, progress.samples, progress.lost);

	/* A wrapped line could not be erased. The cursor goes back, so that a note replaces it. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, ERASE_LINE "%.*s\r", (window.ws_col ?: USUAL_WIDTH) - 1, line);
}

void progress_clear(void)
{
	if (!in_background())
		fputs(ERASE_LINE, stderr);
}
