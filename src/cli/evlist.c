/* `bpfprof evlist`: the events of a saved profile. */
#include "base/text.h"
#include "cli/subcommand.h"
#include "profile/load.h"

static int take_file(struct settings *settings, char *const *words,
		     bool after_dashes __attribute__((unused)), struct error *err)
{
	if (settings->operands.size)
		return error_usage(err, "evlist takes one file: remove '%s'", words[0]);
	vector_push(&settings->operands, words[0]);
	return 1;
}

static int list_events(const struct settings *settings, struct error *err)
{
	auto_free(profile) struct profile *profile = NULL;

	if (!settings->operands.size)
		return error_usage(err,
				   "evlist needs a file: give a profile saved with -o FILE.pb.gz");
	if (profile_load(settings->operands.items, 1, &(struct load_options){ 0 }, &profile, err) <
	    0)
		return -1;
	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct profile_event_info *info = &profile->events[i].info;
		auto_mem char *name = text_printable(info->name);
		auto_mem char *attributes =
			text_printable(settings->verbose ? info->attributes : "");

		printf("%s%s%s\n", name, *attributes ? ": " : "", attributes);
	}
	return fflush(stdout) || ferror(stdout) ? error_from_errno(err, "cannot write to stdout")
						: 0;
}

static int run(struct settings *settings)
{
	struct error err;

	return list_events(settings, &err) < 0 ? fail(&err) : EXIT_SUCCESS;
}

static const struct option_group listing_group = {
	"Listing",
	(const struct option_spec[]){
		{ "verbose", 'v', NULL, "add the attributes that each event was opened with",
		  SETS(verbose, true) },
		{ 0 },
	},
};

const struct subcommand evlist_subcommand = {
	.name = "evlist",
	.operands = "FILE",
	.summary = "list the events of a saved profile",
	.groups =
		(const struct option_group *const[]){ &listing_group, &general_option_group, NULL },
	.take_operands = take_file,
	.run = run,
};
