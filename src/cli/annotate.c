/* `bpfprof annotate`: a function's source lines and instructions, with their shares. */
#include "annotate/annotate.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "cli/inputs.h"
#include "cli/subcommand.h"

static int take_operand(struct settings *settings, char *const *words,
			bool after_dashes __attribute__((unused)), struct error *err)
{
	if (settings->operands.size == 2)
		return error_usage(err,
				   "'%s' is one word too many: annotate takes a file and a symbol, "
				   "which needs quotes if it has spaces",
				   words[0]);
	vector_push(&settings->operands, words[0]);
	return 1;
}

static int load_and_annotate(const struct settings *settings, struct error *err)
{
	const string_list *operands = &settings->operands;
	struct annotate_request request = settings->annotate;
	auto_free(profile) struct profile *profile = NULL;

	if (!operands->size)
		return error_usage(err, "annotate needs a saved profile: "
					"'bpfprof -o FILE.pb.gz' saves one");
	if (request.source_directory && access(request.source_directory, X_OK) < 0)
		return error_from_errno(err, "cannot search the --source-dir %.700s",
					request.source_directory);
	request.symbol = operands->size > 1 ? operands->items[1] : NULL;
	request.source_first |= isatty(STDOUT_FILENO);
	if (load_inputs(settings, operands->items, 1, &profile, err) < 0 ||
	    annotate(profile, &settings->report, &request, stdout, err) < 0)
		return -1;
	if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
		return error_from_errno(err, "cannot write to stdout");
	return 0;
}

static int run(struct settings *settings)
{
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	return load_and_annotate(settings, &err) < 0 ? fail(&err) : EXIT_SUCCESS;
}

static int set_event(struct settings *settings, const char *value,
		     struct error *err __attribute__((unused)))
{
	settings->report.event = value;
	return 0;
}

static int set_frames(struct settings *settings, const char *value, struct error *err)
{
	return frame_choice_parse(value, &settings->report.frames, err);
}

static int set_source_directory(struct settings *settings, const char *value,
				struct error *err __attribute__((unused)))
{
	settings->annotate.source_directory = value;
	return 0;
}

static const struct option_group annotate_option_group = {
	"Output",
	(const struct option_spec[]){
		{ "event", 0, "EVENT", "the event to show (default the first)",
		  .apply = set_event },
		{ "frames", 0, "KIND",
		  "choose among all functions (default), managed or native ones, or those of the app",
		  .apply = set_frames, .choices = "all managed native app" },
		{ "source", 0, NULL, "start with the function's source, as on a terminal",
		  SETS(annotate.source_first, true) },
		{ "source-dir", 0, "DIR", "look for source files here first",
		  .apply = set_source_directory },
		{ "no-demangle", 0, NULL, "keep C++ and Rust names mangled",
		  SETS(report.demangle, false) },
		{ 0 },
	},
};

const struct subcommand annotate_subcommand = {
	.name = "annotate",
	.operands = "FILE [SYMBOL]",
	.summary = "show a function's source lines and instructions with their shares",
	.groups =
		(const struct option_group *const[]){ &annotate_option_group, &symbol_option_group,
						      &general_option_group, NULL },
	.take_operands = take_operand,
	.run = run,
};
