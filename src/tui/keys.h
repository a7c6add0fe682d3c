/* What each key does to the view. */
#pragma once

#include "tui/view.h"

/* A key is one of these, or a Unicode character. */
enum special_key {
	PRESS_UP = -100,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_HELP,
	PRESS_OTHER,
	PRESS_TAB = '\t',
	PRESS_ENTER = '\n',
	PRESS_CLEAR = 'U' - '@',
	PRESS_ESCAPE = 033,
	PRESS_BACKSPACE = 0177,
};

extern const char *const keys_help[];
extern const size_t keys_help_count;

/* Returns false if the user wants to quit. */
bool keys_press(struct view *view, int key, int page_lines);
