/* "stack BEFORE AFTER", as flamegraph.pl reads it: a merge of the two sides' sorted lines. */
#include <string.h>

#include "base/alloc.h"
#include "diff/model.h"

struct line {
	char *stack; /* NULL at the end */
	const char *weight;
	char *rest;
};

static void next_line(struct line *line)
{
	line->stack = *line->rest ? strsep(&line->rest, "\n") : NULL;
	if (line->stack) {
		char *space = strrchr(line->stack, ' ');

		*space = '\0';
		line->weight = space + 1;
	}
}

static int fold(const struct diff *diff, enum diff_side side, char **text, struct error *err)
{
	struct profile only_event = diff->alignment.profiles[side];
	struct report_options options = diff->report;
	size_t size;
	FILE *stream = must_have(open_memstream(text, &size));

	only_event.events = diff->events.items->sides[side];
	only_event.event_count = 1;
	options.event = NULL;

	int rc = report_write(&only_event, &options, FORMAT_FOLDED, stream, err);

	if (ferror(stream) | fclose(stream))
		must_have(NULL);
	return rc;
}

int diff_folded(const struct diff *diff, FILE *out, struct error *err)
{
	auto_mem char *before_text = NULL, *after_text = NULL;

	if (fold(diff, BEFORE, &before_text, err) < 0 || fold(diff, AFTER, &after_text, err) < 0)
		return -1;

	struct line before = { .rest = before_text }, after = { .rest = after_text };

	next_line(&before);
	next_line(&after);
	while ((before.stack || after.stack) && !ferror(out)) {
		int order = !before.stack  ? 1
			    : !after.stack ? -1
					   : strcmp(before.stack, after.stack);

		fprintf(out, "%s %s %s\n", order <= 0 ? before.stack : after.stack,
			order <= 0 ? before.weight : "0", order >= 0 ? after.weight : "0");
		if (order <= 0)
			next_line(&before);
		if (order >= 0)
			next_line(&after);
	}
	return 0;
}
