#include "cli/inputs.h"

#include "profile/load.h"
#include "symbolize/late_names.h"

static int set_symfs(struct settings *settings, const char *value,
		     struct error *err __attribute__((unused)))
{
	settings->report.search.symfs = value;
	return 0;
}

static int add_debug_dir(struct settings *settings, const char *value,
			 struct error *err __attribute__((unused)))
{
	vector_push(&settings->report.search.debug_dirs, value);
	return 0;
}

const struct option_group symbol_option_group = {
	"Names",
	(const struct option_spec[]){
		{ "symfs", 0, "DIR", "look for binaries under this copy of their machine's root",
		  .apply = set_symfs },
		{ "debug-dir", 0, "DIR",
		  "look for binaries and debug files in it, by build id; repeatable",
		  .apply = add_debug_dir },
		{ 0 },
	},
};

int load_inputs(const struct settings *settings, const char *const *paths, size_t count,
		struct profile **ret, struct error *err)
{
	auto_free(symbol_search) struct symbol_search *search = NULL;

	if (symbol_search_new(&settings->report.search, &search, err) < 0)
		return -1;

	const struct load_options options = { .folded_counts =
						      settings->report.value == VALUE_SAMPLES,
					      .search = search,
					      .skips_source_lines =
						      !settings_need_lines(settings) };

	if (profile_load(paths, count, &options, ret, err) < 0)
		return -1;
	profile_name_late(*ret, search);
	return 0;
}

int name_inputs(const struct settings *settings, struct profile *profile, struct error *err)
{
	auto_free(symbol_search) struct symbol_search *search = NULL;

	if (symbol_search_new(&settings->report.search, &search, err) < 0)
		return -1;
	profile_name_late(profile, search);
	return 0;
}
