#include "tui/view.h"

#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"

#define RECENT_BUDGET (32 << 20)
#define MOST_NOTES 100

static const struct {
	uint64_t ns;
	const char *name;
} windows[] = {
	{ 10 * NS_PER_SECOND, "the last 10 seconds" },
	{ 60 * NS_PER_SECOND, "the last minute" },
	{ RECENT_SINCE_START, "everything from now on" },
	{ 0, "the last refresh" },
};

/* The first stands for the keys of -s. */
static const char *const groupings[] = { NULL, "pid,comm,dso,symbol", "dso,symbol", "pid,comm",
					 "dso" };

void view_init(struct view *view, const struct report_options *options)
{
	*view = (struct view){ .recent = { .window_ns = windows[0].ns,
					   .budget = MIN(RECENT_BUDGET, options->max_sum_bytes),
					   .max_sum_bytes = options->max_sum_bytes },
			       .given = options,
			       .options = *options };
	/* As on the calls page. */
	view->options.join_inlined = true;
}

static void forget_results(struct view *view)
{
	histogram_free(take(view->histogram));
	row_keys_free(take(view->keys));
	calls_deinit(&view->calls);
}

void view_deinit(struct view *view)
{
	while (view->visits.size)
		view_leave(view);
	vector_deinit(&view->visits);
	forget_results(view);
	frame_view_deinit(&view->frames);
	profile_free(view->profile);
	recent_clear(&view->recent);
	vector_for_each(note, &view->notes)
		free(*note);
	vector_deinit(&view->notes);
	scope_deinit(&view->zoomed_tasks);
	free(view->zoomed_library);
	free(view->row_cursor.identity);
}

void view_say(struct view *view, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(view->message, sizeof(view->message), format, args);
	va_end(args);
}

void view_add_note(struct view *view, const char *note)
{
	if (view->notes.size == MOST_NOTES) {
		free(view->notes.items[0]);
		memmove(view->notes.items, view->notes.items + 1,
			--view->notes.size * sizeof(char *));
	}
	vector_push(&view->notes, xstrdup(note));
	view_say(view, "Note (n shows all): %s", note);
}

const struct profile_event *view_event(const struct view *view)
{
	return view->profile ? &view->shown->events[view->event] : NULL;
}

static size_t row_count(const struct view *view)
{
	return view->histogram ? view->histogram->rows.size : 0;
}

const struct histogram_row *view_selected_row(const struct view *view)
{
	return row_count(view) ? &view->histogram->rows.items[view->row_cursor.line] : NULL;
}

const struct call *view_call(const struct view *view, size_t line)
{
	const struct calls *calls = &view->calls;

	if (line < calls->callers.size)
		return &calls->callers.items[line];
	line -= calls->callers.size;
	return line < calls->callees.size ? &calls->callees.items[line] : NULL;
}

static size_t line_count(const struct view *view, enum page page)
{
	return page == PAGE_ROWS ? row_count(view)
				 : view->calls.callers.size + view->calls.callees.size;
}

/* Text that names a line in any profile. */
static char *identity_of(const struct view *view, enum page page, size_t line)
{
	if (page == PAGE_CALLS) {
		const struct report_site *site = &view_call(view, line)->site;

		return xasprintf("%d/%s/%s", line < view->calls.callers.size, site->dso ?: "",
				 site->symbol);
	}

	char *text = xstrdup("");

	for (unsigned int i = 0; i < view->options.key_count; i++) {
		struct key_value value = row_value(view->keys, &view->histogram->rows.items[line],
						   view->options.keys[i]);
		auto_mem char *before = text;

		text = xasprintf("%s%d/%s/", before, value.number, value.text ?: "");
	}
	return text;
}

static void follow(const struct view *view, enum page page, struct list_cursor *cursor)
{
	size_t count = line_count(view, page);

	cursor->line = MIN(cursor->line, count ? count - 1 : 0);
	for (size_t line = 0; cursor->identity && line < count; line++) {
		auto_mem char *identity = identity_of(view, page, line);

		if (!strcmp(identity, cursor->identity)) {
			cursor->line = line;
			return;
		}
	}
}

struct list_cursor *view_cursor(struct view *view)
{
	if (view->page == PAGE_CALLS)
		return &view->visits.items[view->visits.size - 1].cursor;
	return view->page == PAGE_ROWS ? &view->row_cursor : &view->text_cursor;
}

void view_move(struct view *view, long lines)
{
	struct list_cursor *cursor = view_cursor(view);

	/* How far text reaches depends on the screen, so drawing limits it. */
	if (cursor == &view->text_cursor) {
		cursor->first_shown = MAX((long)cursor->first_shown + lines, 0);
		return;
	}

	long count = line_count(view, view->page);

	if (!count)
		return;
	cursor->line = MIN(MAX((long)cursor->line + lines, 0), count - 1);
	free(cursor->identity);
	cursor->identity = identity_of(view, view->page, cursor->line);
}

void view_move_to_top(struct view *view)
{
	struct list_cursor *cursor = view_cursor(view);

	free(cursor->identity);
	*cursor = (struct list_cursor){ 0 };
}

static bool is_shown(const struct view *view, const struct histogram_row *row)
{
	bool found = !*view->search;

	if (view->zoomed_library && report_has_key(&view->options, SORT_DSO) &&
	    strcmp(row_value(view->keys, row, SORT_DSO).text, view->zoomed_library))
		return false;
	for (unsigned int i = 0; !found && i < view->options.key_count; i++) {
		struct key_value value = row_value(view->keys, row, view->options.keys[i]);
		char digits[12];

		snprintf(digits, sizeof(digits), "%d", value.number);
		found = strcasestr(value.text ?: digits, view->search);
	}
	return found;
}

/* By the last column first, which is the one that names a row. */
static int compare_names(const void *left, const void *right, void *context)
{
	const struct view *view = context;
	int order = 0;

	for (unsigned int i = view->options.key_count; !order && i--;) {
		struct key_value a = row_value(view->keys, left, view->options.keys[i]);
		struct key_value b = row_value(view->keys, right, view->options.keys[i]);

		order = a.text ? strcmp(a.text, b.text) : compare_numbers(a.number, b.number);
	}
	return order;
}

static void find_rows(struct view *view, const struct profile_event *event)
{
	size_t shown = 0;

	view->keys = row_keys_new(view->shown, &view->options);
	view->histogram = histogram_new(view->keys, event);
	vector_for_each(row, &view->histogram->rows) {
		if (is_shown(view, row))
			view->histogram->rows.items[shown++] = *row;
	}
	view->histogram->rows.size = shown;
	if (view->by_name && shown)
		qsort_r(view->histogram->rows.items, shown, sizeof(struct histogram_row),
			compare_names, view);
	follow(view, PAGE_ROWS, &view->row_cursor);
}

static void find_calls(struct view *view)
{
	const struct selection *selection = view->histogram->selection;
	struct profile_event shown = { .samples = selection->samples.items,
				       .sample_count = selection->samples.size };
	struct visit *visit = &view->visits.items[view->visits.size - 1];
	struct report_site function = { .dso = visit->dso,
					.symbol = visit->symbol,
					.kind = visit->kind };
	struct profile_sample *samples =
		scope_select(&view->visited_tasks, view->shown, &view->options, &shown);

	calls_find(&view->calls, view->shown, &shown, &view->options, &function);
	free(samples);
	follow(view, PAGE_CALLS, &visit->cursor);
}

void view_update(struct view *view)
{
	forget_results(view);
	if (!view->profile)
		return;

	struct profile_event part = *view_event(view);
	struct profile_sample *samples =
		scope_select(&view->zoomed_tasks, view->shown, &view->options, &part);

	find_rows(view, &part);
	if (view->visits.size)
		find_calls(view);
	free(samples);
}

void view_catch_up(struct view *view)
{
	struct profile *sum = recent_sum(&view->recent);
	const struct profile_event *chosen;
	struct error ignored;

	if (!sum)
		return;
	if (!view->profile && report_find_event(sum, view->options.event, &chosen, &ignored) == 0)
		view->event = chosen - sum->events;
	forget_results(view);
	profile_free(view->profile);
	view->profile = sum;
	view->shown = frame_view_of(&view->frames, sum, &view->options);
	view_update(view);
}

void view_add_cut(struct view *view, struct profile *cut)
{
	for (uint32_t i = 0; i < cut->event_count; i++) {
		for (size_t j = 0; j < cut->events[i].loss_count; j++)
			view->lost_since_start += cut->events[i].losses[j].count;
	}
	recent_add(&view->recent, cut);
	if (!view->paused || !view->profile)
		view_catch_up(view);
}

void view_next_window(struct view *view)
{
	view->window = (view->window + 1) % ARRAY_SIZE(windows);
	view->recent.window_ns = windows[view->window].ns;
	view_say(view, "Keeping %s", windows[view->window].name);
}

void view_next_grouping(struct view *view)
{
	struct error ignored;

	view->grouping = (view->grouping + 1) % ARRAY_SIZE(groupings);
	memcpy(view->options.keys, view->given->keys, sizeof(view->options.keys));
	view->options.key_count = view->given->key_count;
	if (view->grouping)
		report_parse_sort(groupings[view->grouping], &view->options, &ignored);
}

void view_visit(struct view *view, const struct report_site *function)
{
	vector_push(&view->visits, (struct visit){ .dso = report_has_key(&view->options, SORT_DSO)
								  ? xstrdup(function->dso)
								  : NULL,
						   .symbol = xstrdup(function->symbol),
						   .kind = function->kind });
	view->page = PAGE_CALLS;
}

void view_leave(struct view *view)
{
	struct visit *visit = &view->visits.items[--view->visits.size];

	free(visit->dso);
	free(visit->symbol);
	free(visit->cursor.identity);
	if (!view->visits.size) {
		scope_deinit(&view->visited_tasks);
		view->page = PAGE_ROWS;
	}
}
