#include "tui/draw.h"

#include <curses.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "report/columns.h"
#include "report/short_name.h"
#include "tui/keys.h"
#include "tui/pen.h"
#include "tui/terminal.h"

enum {
	SUMMARY_LINE,
	STATE_LINE,
	TITLE_LINE,
	FIRST_PAGE_LINE
};

#define GAP "  "
#define PERCENT_WIDTH 8
#define SAMPLES_WIDTH 9
#define LAST_COLUMN_WIDTH 20
/* perf's thresholds. */
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5

int draw_page_lines(void)
{
	return MAX(LINES - FIRST_PAGE_LINE - 1, 1);
}

static uint64_t lost_in(const struct profile_event *event)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < event->loss_count; i++)
		lost += event->losses[i].count;
	return lost;
}

static void draw_summary(const struct view *view)
{
	const struct profile_event *event = view_event(view);
	struct pen pen = { SUMMARY_LINE, 0 };

	attrset(A_REVERSE);
	pen_print(&pen, "%s%s", view->ended && !view->is_saved ? "TARGETS EXITED  " : "",
		  view->paused ? "PAUSED  " : "");
	if (view->profile && event) {
		pen_print(&pen, "%" PRIu64 " samples, %" PRIu64 " lost, in %.1f s of %s",
			  event->reported, lost_in(event),
			  (double)view->profile->duration_ns / NS_PER_SECOND, event->info.name);
		if (view->profile->event_count > 1)
			pen_print(&pen, " (event %u of %u)", view->event + 1,
				  view->profile->event_count);
		if (event->info.replaced)
			pen_print(&pen, " (in place of %s)", event->info.requested);
	} else {
		pen_write(&pen, "Sampling...");
	}
	pen_finish(&pen);
}

static void draw_state(const struct view *view)
{
	const struct profile_event *event = view_event(view);
	struct pen pen = { STATE_LINE, 0 };

	if (!event)
		return;
	attrset(A_BOLD | COLOR_PAIR(PAIR_RED));
	if (view->lost_since_start)
		pen_print(&pen, "Lost since the start: %" PRIu64 GAP, view->lost_since_start);
	attrset(A_NORMAL);
	if (!scope_is_everything(&view->zoomed_tasks)) {
		auto_mem char *tasks = scope_describe(&view->zoomed_tasks, &view->options);

		pen_print(
			&pen, "Zoom: %s (%.1f%% of all)" GAP, tasks,
			percent_of(view->histogram->weight,
				   report_weight(&view->options, event->reported, event->weight)));
	}
	if (view->zoomed_library && report_has_key(&view->options, SORT_DSO))
		pen_print(&pen, "Library: %s" GAP, view->zoomed_library);
	if (*view->search)
		pen_print(&pen, "Search: %s" GAP, view->search);
	pen_print(&pen, "Order: %s" GAP,
		  view->by_name							 ? "name"
		  : view->options.order == ORDER_SELF || !view->options.children ? "self"
										 : "total");
	for (size_t i = 0; i < event->loss_count; i++) {
		if (event->losses[i].count)
			pen_print(&pen, "Lost, %s: %" PRIu64 GAP, event->losses[i].reason,
				  event->losses[i].count);
	}
	if (event->info.truncated)
		pen_print(&pen, "Truncated stacks: %" PRIu64 GAP, event->info.truncated);
	if (event->info.folded)
		pen_print(&pen, "Folded stacks: %" PRIu64 GAP, event->info.folded);
	if (view->recent.over_budget)
		pen_write(&pen, "Older samples were dropped to bound memory");
}

static void draw_percent(struct pen *pen, const struct view *view, uint64_t weight,
			 attr_t line_style)
{
	double percent = percent_of(weight, view->histogram->weight);

	if (line_style == A_NORMAL && percent >= WARM_PERCENT)
		attrset(COLOR_PAIR(percent >= HOT_PERCENT ? PAIR_RED : PAIR_GREEN));
	pen_print(pen, "%*.2f%%", PERCENT_WIDTH - 1, percent);
	attrset(line_style);
}

/* Starts a line that the cursor can be on. The mark is for terminals without reverse video. */
static attr_t start_line(struct pen *pen, bool selected)
{
	attr_t style = selected ? A_REVERSE : A_NORMAL;

	attrset(style);
	pen_write(pen, selected ? ">" : " ");
	return style;
}

/* Scrolls no more than it must, to keep `line` of `count` on the page. */
static size_t scroll_to(struct list_cursor *cursor, size_t line, size_t count)
{
	size_t room = draw_page_lines();

	cursor->first_shown = MIN(cursor->first_shown, MIN(line, count - MIN(count, room)));
	cursor->first_shown = MAX(cursor->first_shown, line + 1 - MIN(line + 1, room));
	return cursor->first_shown;
}

static char *cell_text(const struct view *view, size_t line, enum sort_key key)
{
	struct key_value value = row_value(view->keys, &view->histogram->rows.items[line], key);

	if (!value.text)
		return value.number == TASK_UNKNOWN ? xstrdup("-") : xasprintf("%d", value.number);

	auto_mem char *shortened =
		key == SORT_SYMBOL && !view->options.full_names ? short_name(value.text) : NULL;

	return xasprintf("%s%s", key == SORT_SYMBOL ? code_mark(value.kind, value.language) : "",
			 shortened ?: value.text);
}

/* The last column gets the rest of the line. To leave it enough, others may get a width of 0. */
static void measure(const struct view *view, size_t first, size_t end, int *widths)
{
	unsigned int last = view->options.key_count - 1;
	int room = COLS - 1 - PERCENT_WIDTH * (1 + view->options.children) -
		   SAMPLES_WIDTH * view->options.show_samples - LAST_COLUMN_WIDTH;

	for (unsigned int i = 0; i < last; i++) {
		widths[i] = pen_measure(sort_key_title(&view->options, view->options.keys[i]));
		for (size_t line = first; line < end; line++) {
			auto_mem char *text = cell_text(view, line, view->options.keys[i]);
			int width = pen_measure(text);

			widths[i] = MAX(widths[i], width);
		}
		widths[i] = MIN(widths[i], COLS / (int)(last + 2));
		if (widths[i] + (int)strlen(GAP) > room)
			widths[i] = 0;
		else
			room -= widths[i] + strlen(GAP);
	}
	widths[last] = COLS;
}

static void draw_cell(struct pen *pen, const char *text, int width)
{
	if (width) {
		pen_write(pen, GAP);
		pen_cell(pen, text, width);
	}
}

static void draw_titles(const struct view *view, const int *widths)
{
	struct pen pen = { TITLE_LINE, 0 };

	attrset(A_BOLD);
	pen_write(&pen, view->options.children ? "    Total    Self" : "     Self");
	if (view->options.show_samples)
		pen_print(&pen, "%*s", SAMPLES_WIDTH, "Samples");
	for (unsigned int i = 0; i < view->options.key_count; i++) {
		draw_cell(&pen, sort_key_title(&view->options, view->options.keys[i]), widths[i]);
	}
	attrset(A_NORMAL);
}

static void draw_rows(struct view *view)
{
	size_t count = view->histogram->rows.size;
	size_t first = scroll_to(&view->row_cursor, view->row_cursor.line, count);
	size_t end = MIN(count, first + draw_page_lines());
	int widths[SORT_KEY_COUNT] = { 0 };

	measure(view, first, end, widths);
	draw_titles(view, widths);
	if (!count)
		pen_write(&(struct pen){ FIRST_PAGE_LINE, 0 },
			  view_event(view)->reported
				  ? "No row matches: Esc widens the view."
				  : "No samples: the targets did not cause this event lately.");
	for (size_t line = first; line < end; line++) {
		const struct histogram_row *row = &view->histogram->rows.items[line];
		struct pen pen = { FIRST_PAGE_LINE + line - first, 0 };
		attr_t style = start_line(&pen, line == view->row_cursor.line);

		if (view->options.children)
			draw_percent(&pen, view, row->total, style);
		draw_percent(&pen, view, row->self, style);
		if (view->options.show_samples)
			pen_print(&pen, "%*" PRIu64, SAMPLES_WIDTH, row->self_samples);
		for (unsigned int i = 0; i < view->options.key_count; i++) {
			auto_mem char *text = cell_text(view, line, view->options.keys[i]);

			draw_cell(&pen, text, widths[i]);
		}
	}
}

static void draw_function(struct pen *pen, const struct report_site *site)
{
	auto_mem char *text = xasprintf("%s%s" GAP "%s", code_mark(site->kind, site->language),
					site->symbol, site->dso ?: "");

	draw_cell(pen, text, COLS);
}

/* Each of the two lists has a heading, which the cursor skips. */
static void draw_calls(struct view *view)
{
	struct visit *visit = &view->visits.items[view->visits.size - 1];
	const struct calls *calls = &view->calls;
	size_t second_heading = 1 + calls->callers.size,
	       count = second_heading + 1 + calls->callees.size;
	size_t selected = visit->cursor.line + 1 + (visit->cursor.line >= calls->callers.size);
	auto_mem char *tasks = scope_describe(&view->visited_tasks, &view->options);
	struct pen pen = { TITLE_LINE, 0 };

	attrset(A_BOLD);
	pen_print(&pen, "Total %.2f%%, self %.2f%%%s%s:",
		  percent_of(calls->total, view->histogram->weight),
		  percent_of(calls->self, view->histogram->weight), *tasks ? " in " : "", tasks);
	draw_function(&pen, &(struct report_site){ .dso = visit->dso,
						   .symbol = visit->symbol,
						   .kind = visit->kind });
	scroll_to(&visit->cursor, selected - 1, count);

	size_t first = scroll_to(&visit->cursor, selected, count);

	for (size_t line = first; line < MIN(count, first + draw_page_lines()); line++) {
		pen = (struct pen){ FIRST_PAGE_LINE + line - first, 0 };
		if (!line || line == second_heading) {
			attrset(A_BOLD);
			pen_print(&pen, "%s%s", line ? "Callees" : "Callers",
				  (line ? calls->callees : calls->callers).size ? "" : ": none");
			continue;
		}

		const struct call *call = view_call(view, line - 1 - (line > second_heading));

		draw_percent(&pen, view, call->weight, start_line(&pen, line == selected));
		draw_function(&pen, &call->site);
	}
}

/* Returns how many lines the paragraphs fill. Those off the page go to line -1, which is nowhere.
 */
static size_t draw_paragraphs(const char *const *paragraphs, size_t count, size_t first)
{
	size_t line = 0;

	for (size_t i = 0; i < count; i++) {
		const char *rest = paragraphs[i];

		do {
			bool shown = line >= first && line - first < (size_t)draw_page_lines();

			rest = pen_wrap(
				&(struct pen){ shown ? (int)(FIRST_PAGE_LINE + line - first) : -1,
					       0 },
				rest);
			line++;
		} while (*rest);
	}
	return line;
}

static void draw_text(struct view *view, const char *title, const char *const *paragraphs,
		      size_t count)
{
	size_t lines = draw_paragraphs(paragraphs, count, SIZE_MAX);
	size_t *first = &view->text_cursor.first_shown;

	*first = MIN(*first, lines - MIN(lines, (size_t)draw_page_lines()));
	attrset(A_BOLD);
	pen_write(&(struct pen){ TITLE_LINE, 0 }, title);
	attrset(A_NORMAL);
	draw_paragraphs(paragraphs, count, *first);
}

static void draw_footer(const struct view *view)
{
	struct pen pen = { LINES - 1, 0 };
	bool typing = view->prompt == PROMPT_SEARCH || view->prompt == PROMPT_SAVE;

	attrset(A_REVERSE);
	if (typing) {
		const char *text = view->prompt == PROMPT_SAVE ? view->path : view->search;

		pen_write(&pen, view->prompt == PROMPT_SAVE ? "Save as: " : "Search for: ");
		pen_cell(&pen, text, MIN(pen_measure(text), MAX(COLS - pen.column - 1, 0)));
	} else if (view->prompt == PROMPT_REPLACE) {
		pen_print(&pen, "Replace the file (y/n)? %s exists", view->path);
	} else if (*view->message) {
		pen_write(&pen, view->message);
	} else {
		pen_write(
			&pen,
			view->page == PAGE_ROWS
				? "q quit  h help  Enter calls  / search  o order  p d zoom  Space pause  s save"
				: "q quit  h help  Esc back");
	}

	int end = MIN(pen.column, COLS - 1);

	pen_finish(&pen);
	move(LINES - 1, end);
	curs_set(typing);
}

void draw(struct view *view)
{
	attrset(A_NORMAL);
	erase();
	if (view->page == PAGE_HELP)
		draw_text(view, "Keys", keys_help, keys_help_count);
	else if (view->page == PAGE_NOTES)
		draw_text(view, view->notes.size ? "Notes" : "No notes",
			  (const char *const *)view->notes.items, view->notes.size);
	else if (view->profile && view->page == PAGE_CALLS)
		draw_calls(view);
	else if (view->profile)
		draw_rows(view);
	draw_summary(view);
	draw_state(view);
	/* On the smallest screens the footer is worth a line only while it asks something. */
	if (LINES > FIRST_PAGE_LINE + 1 || view->prompt != PROMPT_NONE)
		draw_footer(view);
	refresh();
}
