/* A profile's hottest functions, for a pull request or a ticket. */
#include "report/markdown.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"
#include "report/amounts.h"
#include "report/fitting.h"
#include "report/formats.h"
#include "report/histogram.h"
#include "report/hot_spots.h"
#include "report/short_name.h"

#define MOST_ROWS 15
#define WIDEST_NAME 100

/* A span cannot hold its own mark, and a bar ends a cell even in a span. */
char *markdown_code(const char *name)
{
	auto_mem char *printable = text_printable(name);
	auto_mem char *shortened = short_name(printable);
	auto_mem char *fitted = text_fitted(*shortened ? shortened : " ", WIDEST_NAME, KEEP_END);
	char *span = xcalloc(2 * strlen(fitted) + sizeof("``"), 1), *out = span;

	*out++ = '`';
	for (const char *at = fitted; *at; at++) {
		if (*at == '|')
			*out++ = '\\';
		*out++ = *at == '`' ? '\'' : *at == '\\' && at[1] == '|' ? '/' : *at;
	}
	*out = '`';
	return span;
}

int report_markdown(const struct profile *profile, const struct report_options *options, FILE *out,
		    struct error *err)
{
	const struct profile_event *event;
	struct hot_spots spots;

	if (report_find_event(profile, options->event, &event, err) < 0)
		return -1;

	struct amounts amounts = amounts_of(profile, event, options->value);
	auto_mem char *event_name = markdown_code(event->info.name);

	hot_spots_find(&spots, profile, event, options);
	fprintf(out,
		"**%s** of %s\n\n| %s | Self | Function | Main caller |\n|---:|---:|---|---|\n",
		amount_text(&amounts, spots.weight).text, event_name, amounts.title);
	for (size_t i = 0; i < MIN(spots.functions.size, MOST_ROWS); i++) {
		const struct hot_function *function = &spots.functions.items[i];
		auto_mem char *name = markdown_code(function->site.symbol);
		auto_mem char *caller = function->caller ? markdown_code(function->caller) : NULL;

		fprintf(out, "| %s | %.1f%% | %s | %s |\n",
			amount_text(&amounts, function->self).text,
			percent_of(function->self, spots.whole), name, caller ?: "");
	}
	hot_spots_deinit(&spots);
	return 0;
}
