#include "cli/operands.h"

#include <string.h>

#include "cli/subcommand.h"

static int take_command(struct settings *settings, char *const *words)
{
	int count = 0;

	settings->targets.command = words;
	while (words[count])
		count++;
	return count;
}

/* Returns 0 if the word is no duration. */
static int take_duration(struct settings *settings, const char *word, struct error *err)
{
	uint64_t ns;

	if (!parse_duration(word, &ns))
		return 0;
	if (!ns)
		return error_usage(err,
				   "a duration of %s would sample nothing: give a longer one, "
				   "or none to run until Ctrl-C",
				   word);
	if (settings->duration_ns)
		return error_usage(
			err, "'%s' is a second duration: give one, and join ids with commas", word);
	settings->duration_ns = ns;
	return 1;
}

static int refuse_operand(const char *word, struct error *err)
{
	const char *nearest = subcommand_nearest(word);

	if (subcommand_find(word))
		return error_usage(err, "the subcommand comes first: write 'bpfprof %s [OPTIONS]'",
				   word);
	if (nearest)
		return error_usage(err, "unknown subcommand '%s': did you mean '%s'?", word,
				   nearest);
	if (strspn(word, ".0123456789") && strncmp(word, "./", 2) && strncmp(word, "../", 3))
		return error_usage(err, "bad duration '%s': write 10, 0.5, 250ms, 5m, 2h or 7d",
				   word);
	return error_usage(err,
			   "'%s' is no subcommand or duration: to profile it as a command, "
			   "write '-- %s'; or see 'bpfprof --help'",
			   word, word);
}

int operands_take_strictly(struct settings *settings, char *const *words, bool after_dashes,
			   struct error *err)
{
	if (after_dashes)
		return take_command(settings, words);
	return take_duration(settings, words[0], err) ?: refuse_operand(words[0], err);
}

int operands_take_like_perf(struct settings *settings, char *const *words, bool after_dashes,
			    struct error *err)
{
	if (after_dashes)
		return take_command(settings, words);
	return take_duration(settings, words[0], err) ?: take_command(settings, words);
}
