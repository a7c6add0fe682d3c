#include "tui/keys.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistr.h>

#include "base/alloc.h"
#include "report/output.h"

const char *const keys_help[] = {
	"Up Down k j    move; also PgUp, PgDn, Home and End",
	"Enter Right    callers and callees of a function; zoom to a process or library",
	"Esc Left       go back: leave the page, the search, or a zoom",
	"/              search: show the rows that contain a text",
	"o              order by total, self or name",
	"g              group by function, process or library",
	"p              zoom to the row's process, or out again",
	"d              zoom to the row's library, or out again",
	"e Tab          next event",
	"w              keep the last 10 seconds, minute, everything, or last refresh",
	"z              forget what was sampled so far",
	"Space          pause the screen; sampling goes on",
	"s              save the profile on the screen, without its zoom or search",
	"n              notes",
	"h ? F1         this help",
	"q Ctrl-C       quit",
	"",
	"Total is the share of samples with the row anywhere in their stack. Self is the share with it at the leaf.",
};
const size_t keys_help_count = ARRAY_SIZE(keys_help);

static void edit(char *text, int key)
{
	uint8_t *start = (uint8_t *)text;
	size_t length = strlen(text);
	ucs4_t last;

	if (key == PRESS_CLEAR) {
		*text = '\0';
	} else if (key == PRESS_BACKSPACE) {
		text[(u8_prev(&last, start + length, start) ?: start) - start] = '\0';
	} else if (key >= ' ') {
		int added = u8_uctomb(start + length, key, VIEW_TEXT_SIZE - 1 - length);

		text[length + (added > 0 ? added : 0)] = '\0';
	}
}

static void ask_for_path(struct view *view)
{
	time_t now = time(NULL);

	if (!view->profile) {
		view_say(view, "There is nothing to save yet");
		return;
	}
	strftime(view->path, sizeof(view->path), "bpfprof-%Y%m%d-%H%M%S.pb.gz", localtime(&now));
	view->prompt = PROMPT_SAVE;
}

static void save(struct view *view, bool may_replace)
{
	auto_free(outputs) struct outputs *outputs = NULL;
	struct report_options options = *view->given;
	const char *path = view->path;
	struct error err;
	struct stat file;
	bool exists = !stat(path, &file);

	view->prompt = PROMPT_NONE;
	options.event = view_event(view)->info.name;
	/* A FIFO would freeze the screen, and a device might be the screen. */
	if (exists && !S_ISREG(file.st_mode))
		view_say(view, "Not saved: %s is no ordinary file; choose another name", path);
	else if (exists && !may_replace)
		view->prompt = PROMPT_REPLACE;
	else if (outputs_open(&path, 1, FORMAT_NONE, &outputs, &err) < 0 ||
		 outputs_write(outputs, view->profile, &options, &err) < 0)
		view_say(view, "Not saved: %s", err.message);
	else
		view_say(view, "Saved %s", path);
}

static void answer_prompt(struct view *view, int key)
{
	if (view->prompt == PROMPT_SEARCH) {
		edit(view->search, key == PRESS_ESCAPE ? PRESS_CLEAR : key);
		if (key == PRESS_ENTER || key == PRESS_ESCAPE)
			view->prompt = PROMPT_NONE;
		view_move_to_top(view);
		view_update(view);
	} else if (key == PRESS_ESCAPE) {
		view->prompt = PROMPT_NONE;
	} else if (view->prompt == PROMPT_REPLACE) {
		view->prompt = PROMPT_SAVE;
		if (key == 'y' || key == 'Y')
			save(view, true);
	} else if (key == PRESS_ENTER) {
		save(view, false);
	} else {
		edit(view->path, key);
	}
}

static void narrow_to_row(const struct view *view, const struct histogram_row *row,
			  struct scope *scope)
{
	for (unsigned int i = 0; i < view->options.key_count; i++)
		scope_narrow(scope, view->options.keys[i],
			     row_value(view->keys, row, view->options.keys[i]));
}

static void zoom_to_library(struct view *view, const struct histogram_row *row)
{
	free(view->zoomed_library);
	view->zoomed_library = xstrdup(row_value(view->keys, row, SORT_DSO).text);
}

static void toggle_task_zoom(struct view *view)
{
	const struct histogram_row *row = view_selected_row(view);

	if (!scope_is_everything(&view->zoomed_tasks)) {
		scope_deinit(&view->zoomed_tasks);
	} else if (row) {
		narrow_to_row(view, row, &view->zoomed_tasks);
		if (scope_is_everything(&view->zoomed_tasks))
			view_say(view, "These rows name no process: g groups them otherwise");
	}
}

static void toggle_library_zoom(struct view *view)
{
	const struct histogram_row *row = view_selected_row(view);

	if (view->zoomed_library)
		free(take(view->zoomed_library));
	else if (!report_has_key(&view->options, SORT_DSO))
		view_say(view, "These rows name no library: g groups them otherwise");
	else if (row)
		zoom_to_library(view, row);
}

static void open_row(struct view *view, const struct histogram_row *row)
{
	bool has_file = report_has_key(&view->options, SORT_DSO);

	if (report_has_key(&view->options, SORT_SYMBOL)) {
		struct key_value symbol = row_value(view->keys, row, SORT_SYMBOL);

		view_move(view, 0);
		narrow_to_row(view, row, &view->visited_tasks);
		view_visit(view, &(struct report_site){
					 .dso = has_file ? row_value(view->keys, row, SORT_DSO).text
							 : NULL,
					 .symbol = symbol.text,
					 .kind = symbol.kind });
		return;
	}
	narrow_to_row(view, row, &view->zoomed_tasks);
	if (has_file)
		zoom_to_library(view, row);
	while (!report_has_key(&view->options, SORT_SYMBOL))
		view_next_grouping(view);
	*view->search = '\0';
	view_move_to_top(view);
}

static void go_in(struct view *view)
{
	const struct call *call = view_call(view, view_cursor(view)->line);

	if (view->page == PAGE_ROWS && view_selected_row(view))
		open_row(view, view_selected_row(view));
	else if (view->page == PAGE_CALLS && call)
		view_visit(view, &call->site);
}

static void go_back(struct view *view)
{
	if (view->page == PAGE_CALLS)
		view_leave(view);
	else if (view->page != PAGE_ROWS)
		view->page = view->visits.size ? PAGE_CALLS : PAGE_ROWS;
	else if (*view->search)
		*view->search = '\0';
	else if (view->zoomed_library)
		free(take(view->zoomed_library));
	else
		scope_deinit(&view->zoomed_tasks);
}

static void toggle_text(struct view *view, enum page page)
{
	if (view->page == page) {
		go_back(view);
		return;
	}
	view->page = page;
	view_move_to_top(view);
}

static void next_order(struct view *view)
{
	if (view->by_name) {
		view->by_name = false;
		view->options.order = ORDER_TOTAL;
	} else if (view->options.order == ORDER_TOTAL && view->options.children) {
		view->options.order = ORDER_SELF;
	} else {
		view->by_name = true;
	}
}

static void next_event(struct view *view)
{
	if (view->profile && view->profile->event_count > 1)
		view->event = (view->event + 1) % view->profile->event_count;
	else
		view_say(view, "There is no other event: give -e several");
}

static bool move(struct view *view, int key, int page_lines)
{
	if (key == PRESS_UP || key == 'k')
		view_move(view, -1);
	else if (key == PRESS_DOWN || key == 'j')
		view_move(view, 1);
	else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN)
		view_move(view, key == PRESS_PAGE_UP ? -page_lines : page_lines);
	else if (key == PRESS_END)
		view_move(view, INT_MAX);
	else if (key == PRESS_HOME)
		view_move_to_top(view);
	else
		return false;
	return true;
}

static void choose_rows(struct view *view, int key)
{
	switch (key) {
	case '/':
		view->prompt = PROMPT_SEARCH;
		break;
	case 'o':
		next_order(view);
		view_move_to_top(view);
		break;
	case 'g':
		view_next_grouping(view);
		view_move_to_top(view);
		break;
	case 'p':
		view_move(view, 0);
		toggle_task_zoom(view);
		break;
	case 'd':
		view_move(view, 0);
		toggle_library_zoom(view);
		break;
	default:
		break;
	}
}

static void choose(struct view *view, int key)
{
	switch (key) {
	case PRESS_ENTER:
	case PRESS_RIGHT:
		go_in(view);
		break;
	case PRESS_ESCAPE:
	case PRESS_LEFT:
	case PRESS_BACKSPACE:
		go_back(view);
		break;
	case 'e':
	case PRESS_TAB:
		next_event(view);
		view_move_to_top(view);
		break;
	case 'w':
		view_next_window(view);
		break;
	case 'z':
		if (!view->ended)
			recent_clear(&view->recent);
		view_say(view, view->ended ? "Nothing more will be sampled" : "Starting afresh");
		break;
	case ' ':
		view->paused = !view->paused;
		if (!view->paused)
			view_catch_up(view);
		break;
	case 's':
		ask_for_path(view);
		break;
	case 'n':
		toggle_text(view, PAGE_NOTES);
		break;
	case 'h':
	case '?':
	case PRESS_HELP:
		toggle_text(view, PAGE_HELP);
		break;
	default:
		if (view->page == PAGE_ROWS)
			choose_rows(view, key);
	}
}

bool keys_press(struct view *view, int key, int page_lines)
{
	*view->message = '\0';
	if (view->prompt != PROMPT_NONE) {
		answer_prompt(view, key);
	} else if (key == 'q') {
		return false;
	} else if (!move(view, key, page_lines)) {
		choose(view, key);
		view_update(view);
	}
	return true;
}
