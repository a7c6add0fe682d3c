/* Writes any text on one line of the screen, where it can neither spill nor drive the terminal. */
#pragma once

struct pen {
	int line, column;
};

/* In columns of the screen. */
int pen_measure(const char *text);

void pen_write(struct pen *pen, const char *text);
void pen_print(struct pen *pen, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fills `width` columns. Longer text loses its middle: paths and templates differ at their ends. */
void pen_cell(struct pen *pen, const char *text, int width);

/* Writes what fits on the line, up to a space if it can, and returns the rest. */
const char *pen_wrap(struct pen *pen, const char *text);

/* With blanks, to the end of the line. */
void pen_finish(struct pen *pen);
