/* What top shows, and what the user has chosen. Nothing here knows of a terminal. */
#pragma once

#include "tui/calls.h"
#include "tui/recent.h"
#include "tui/scope.h"

#define VIEW_TEXT_SIZE 512

enum page {
	PAGE_ROWS,
	PAGE_CALLS,
	PAGE_HELP,
	PAGE_NOTES
};

enum prompt {
	PROMPT_NONE,
	PROMPT_SEARCH,
	PROMPT_SAVE,
	PROMPT_REPLACE
};

struct list_cursor {
	size_t line, first_shown;
	char *identity; /* of the line that the user moved to, which the cursor then follows */
};

/* A function whose calls are shown. It owns its names. */
struct visit {
	char *dso, *symbol;
	enum code_kind kind;
	struct list_cursor cursor;
};

struct view {
	struct recent recent;
	struct profile *profile;     /* NULL until the first cut */
	const struct profile *shown; /* the same, under --frames */
	struct frame_view frames;
	uint64_t lost_since_start;
	bool ended;    /* the targets have exited */
	bool is_saved; /* it shows one saved profile */
	VECTOR(char *) notes;

	/* Choices. */
	const struct report_options *given;
	struct report_options options;
	unsigned int grouping, window;
	uint32_t event;
	bool paused, by_name;
	struct scope zoomed_tasks;
	char *zoomed_library;
	char search[VIEW_TEXT_SIZE], path[VIEW_TEXT_SIZE];
	enum page page;
	enum prompt prompt;
	struct list_cursor row_cursor, text_cursor;
	struct scope visited_tasks;
	VECTOR(struct visit) visits; /* the last one is shown */
	char message[1024];

	/* What follows from them. */
	struct row_keys *keys;
	struct histogram *histogram; /* of the zoomed tasks, with only the rows that are shown */
	struct calls calls;
};

/* `options` must outlive the view. */
void view_init(struct view *view, const struct report_options *options);
void view_deinit(struct view *view);

/* Takes the cut. It is shown unless the view is paused. */
void view_add_cut(struct view *view, struct profile *cut);
void view_add_note(struct view *view, const char *note);
void view_say(struct view *view, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Shows the sum of the recent cuts. */
void view_catch_up(struct view *view);
/* Call it after changing a choice. */
void view_update(struct view *view);

void view_next_window(struct view *view);
void view_next_grouping(struct view *view);

/* NULL until the first cut, like the selected row. */
const struct profile_event *view_event(const struct view *view);

const struct histogram_row *view_selected_row(const struct view *view);
/* Lines of the calls page: the callers, and then the callees. NULL past the last. */
const struct call *view_call(const struct view *view, size_t line);

/* Of the current page. */
struct list_cursor *view_cursor(struct view *view);
void view_move(struct view *view, long lines);
void view_move_to_top(struct view *view);

/* Opens the calls page for a function; leaving the last one returns to the rows. */
void view_visit(struct view *view, const struct report_site *function);
void view_leave(struct view *view);
