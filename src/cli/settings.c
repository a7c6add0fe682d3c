#include "cli/settings.h"

#include "base/alloc.h"

struct settings *settings_new(void)
{
	struct settings *settings = xmalloc(sizeof(*settings));

	*settings = (struct settings){
		.event_defaults = { .call_graph = CALL_GRAPH_AUTO, .max_stack = DEFAULT_MAX_STACK },
		.stdout_format = FORMAT_NONE,
		.report = report_options_default(),
	};
	return settings;
}

void settings_free(struct settings *settings)
{
	if (!settings)
		return;
	vector_deinit(&settings->events);
	vector_deinit(&settings->shown_events);
	vector_deinit(&settings->targets.pids);
	vector_deinit(&settings->targets.tids);
	vector_deinit(&settings->targets.cpus);
	vector_deinit(&settings->operands);
	vector_deinit(&settings->sides[0]);
	vector_deinit(&settings->sides[1]);
	vector_deinit(&settings->report.search.debug_dirs);
	vector_deinit(&settings->output_paths);
	labels_clear(&settings->push.labels);
	free(settings);
}

bool settings_need_lines(const struct settings *settings)
{
	bool has_lines = format_can(settings->stdout_format, FORMAT_LINES);

	vector_for_each(path, &settings->output_paths) {
		enum report_format format;
		struct error ignored;

		has_lines |= !report_format_of_path(*path, &format, &ignored) &&
			     format_can(format, FORMAT_LINES);
	}
	return has_lines || report_needs_lines(&settings->report);
}
