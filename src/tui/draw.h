/* Puts the view on the screen. */
#pragma once

#include "tui/view.h"

/* Changes nothing in the view but how far its page is scrolled. */
void draw(struct view *view);

/* How many lines a page has room for; at least 1. */
int draw_page_lines(void);
