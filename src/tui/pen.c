#include "tui/pen.h"

#include <curses.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <unistr.h>
#include <wchar.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

#define ELLIPSIS L"..."

/* What the locale cannot show becomes '?'. */
static wchar_t *widen(const char *text)
{
	auto_mem char *printable = text_printable(text);
	wchar_t *wide = xcalloc(strlen(printable) + 1, sizeof(*wide)), *out = wide;
	ucs4_t c;

	for (const uint8_t *in = (const uint8_t *)printable; (in = u8_next(&c, in));)
		*out++ = wcwidth(c) < 0 ? L'?' : (wchar_t)c;
	return wide;
}

static int width_of(const wchar_t *text)
{
	return wcswidth(text, wcslen(text));
}

/* How many characters fit in the width. */
static size_t fitting(const wchar_t *text, int width)
{
	size_t count = 0;

	while (text[count] && (width -= wcwidth(text[count])) >= 0)
		count++;
	return count;
}

static void put(struct pen *pen, const wchar_t *text, size_t count)
{
	count = MIN(count, fitting(text, COLS - pen->column));
	if (count)
		mvaddnwstr(pen->line, pen->column, text, count);
	pen->column += wcswidth(text, count);
}

static void pad_to(struct pen *pen, int column)
{
	while (pen->column < MIN(column, COLS))
		put(pen, L" ", 1);
}

int pen_measure(const char *text)
{
	auto_mem wchar_t *wide = widen(text);

	return width_of(wide);
}

void pen_write(struct pen *pen, const char *text)
{
	auto_mem wchar_t *wide = widen(text);

	put(pen, wide, SIZE_MAX);
}

void pen_print(struct pen *pen, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	pen_write(pen, text);
}

void pen_cell(struct pen *pen, const char *text, int width)
{
	auto_mem wchar_t *wide = widen(text);
	int end = MIN(pen->column + width, COLS), room = end - pen->column - width_of(ELLIPSIS);

	if (pen->column + width_of(wide) <= end || room < 2) {
		put(pen, wide, fitting(wide, end - pen->column));
	} else {
		const wchar_t *tail = wide + wcslen(wide);

		put(pen, wide, fitting(wide, room - room / 2));
		put(pen, ELLIPSIS, SIZE_MAX);
		for (room = end - pen->column; (room -= wcwidth(tail[-1])) >= 0;)
			tail--;
		put(pen, tail, SIZE_MAX);
	}
	pad_to(pen, end);
}

const char *pen_wrap(struct pen *pen, const char *text)
{
	auto_mem wchar_t *wide = widen(text);
	size_t fit = MAX(fitting(wide, COLS - pen->column), 1), count = fit;
	const uint8_t *rest = (const uint8_t *)text;
	ucs4_t c;

	if (!*text)
		return text;
	while (count && wide[fit] && wide[count - 1] != L' ')
		count--;
	count = count ?: fit;
	put(pen, wide, count);
	while (count--)
		rest += u8_mbtouc(&c, rest, strnlen((const char *)rest, 4));
	return (const char *)rest;
}

void pen_finish(struct pen *pen)
{
	pad_to(pen, COLS);
}
