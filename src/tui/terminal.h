/* Borrows the terminal, and gives it back however we end. There can be only one at a time. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

struct terminal;

enum colour_pair {
	PAIR_RED = 1,
	PAIR_GREEN
};

enum terminal_input {
	INPUT_NONE,
	INPUT_KEY,
	INPUT_NOTE, /* a line from note(), on any thread */
	INPUT_QUIT, /* a signal, or a hang-up */
};

/* Fails unless stdin and stdout are a terminal that can show a full screen. */
int terminal_check(struct error *err);

/* `quit_fd` is readable when we are asked to end. Until the terminal is freed, it takes the notes.
 */
int terminal_open(int quit_fd, struct terminal **ret, struct error *err);
void terminal_free(struct terminal *terminal);
DEFINE_AUTO_FREE(terminal)

/* Readable when terminal_read() has work. The screen must be drawn after that. */
int terminal_fd(const struct terminal *terminal);

/* Never waits, except while suspended. Keys are those of tui/keys.h; a note lasts one call. */
enum terminal_input terminal_read(struct terminal *terminal, int *key, const char **note);
