#include "annotate/source_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"

#define TAB_WIDTH 8
/* A function is shown whole up to this length. Of a longer one, what is near a sample. */
#define MAX_WHOLE_LINES 150
#define CONTEXT_LINES 3
#define MAX_SEARCHED_LINES 2000

struct source {
	const struct page *page;
	const char *path;
	uint32_t line_count;
};

struct line_range {
	uint32_t first, last;
};

static const char *text_at(const struct source *source, uint32_t line)
{
	return source_text_whole_line(source->page->source, source->path, line);
}

static size_t indent_of(const char *text)
{
	size_t columns = 0;

	for (; *text == ' ' || *text == '\t'; text++)
		columns += *text == ' ' ? 1 : TAB_WIDTH - columns % TAB_WIDTH;
	return columns;
}

static bool is_in_name(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character & 0x80;
}

/* "total" of "shop.Cart.total", or of "Cart::total(int)". Empty for "<module>" and the like. */
static char *short_name(const char *name)
{
	const char *end = strchrnul(name, '('), *start = end;

	while (start > name && is_in_name(start[-1]))
		start--;
	return xstrndup(start, end - start);
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; *word && (at = strstr(at, word)); at++) {
		if ((at == text || !is_in_name(at[-1])) && !is_in_name(at[strlen(word)]))
			return true;
	}
	return false;
}

/* The outermost of the blocks around a line that is opened by the function's name; or 0. */
static uint32_t find_heading(const struct source *source, uint32_t line)
{
	auto_mem char *name = short_name(source->page->subject->function->name);
	size_t indent = SIZE_MAX;
	uint32_t heading = 0;

	for (uint32_t at = line; at && line - at < MAX_SEARCHED_LINES; at--) {
		const char *text = text_at(source, at), *code = text + strspn(text, " \t");

		/* These continue a heading, or are no code, at any depth. */
		if (!*code || strchr("{)#", *code) || indent_of(text) >= indent)
			continue;
		indent = indent_of(text);
		if (has_word(text, name))
			heading = at;
		if (!indent)
			break;
	}
	return heading;
}

/* The last line that is indented below the heading, or the one that closes those. */
static uint32_t find_end(const struct source *source, uint32_t heading, uint32_t line)
{
	size_t indent = indent_of(text_at(source, heading));
	uint32_t end = line;

	for (uint32_t at = MAX(line, heading + 1);
	     at <= source->line_count && at - line < MAX_SEARCHED_LINES; at++) {
		const char *text = text_at(source, at), *code = text + strspn(text, " \t");

		if (!*code)
			continue;
		if (indent_of(text) <= indent && *code != '{' && *code != ')')
			return *code == '}' || !strcmp(code, "end") ? at : end;
		end = at;
	}
	return end;
}

/* Profiles do not say where a function starts and ends, but in any language its indentation does.
 */
static struct line_range widen(const struct source *source, struct line_range known)
{
	uint32_t heading = find_heading(source, known.first);

	if (heading)
		return (struct line_range){ heading, find_end(source, heading, known.last) };
	return (struct line_range){ known.first - MIN(known.first - 1, CONTEXT_LINES),
				    MIN(known.last + CONTEXT_LINES, source->line_count) };
}

static bool is_in_source(const struct source *source, const struct instruction *instruction)
{
	return instruction->own_line && instruction->own_line <= source->line_count &&
	       !strcmp(instruction->own_file, source->path);
}

static struct line_range known_lines(const struct source *source)
{
	struct line_range range = { UINT32_MAX, 0 };

	vector_for_each(instruction, &source->page->listing->instructions) {
		if (!is_in_source(source, instruction))
			continue;
		range.first = MIN(range.first, instruction->own_line);
		range.last = MAX(range.last, instruction->own_line);
	}
	return range;
}

/* By line, from 1 for the range's first. The one after its last is for all that is elsewhere. */
static struct share *weigh_lines(const struct source *source, struct line_range range)
{
	const struct page *page = source->page;
	auto_mem uint32_t *groups = page_group_by_instruction(page);
	uint32_t elsewhere = range.last - range.first + 2;

	vector_for_each(id, &page->subject->frames) {
		const struct instruction *at =
			groups[*id] ? &page->listing->instructions.items[groups[*id] - 1] : NULL;

		groups[*id] =
			at && is_in_source(source, at) ? at->own_line - range.first + 1 : elsewhere;
	}
	return shares_weigh(page->profile, page->selection, groups, elsewhere);
}

static bool is_near_sample(const struct share *shares, uint32_t index, uint32_t count)
{
	for (uint32_t i = index - MIN(index - 1, CONTEXT_LINES);
	     i <= MIN(index + CONTEXT_LINES, count); i++) {
		if (shares[i].total)
			return true;
	}
	return false;
}

static void print_line(const struct source *source, uint32_t line, const struct share *share)
{
	const char *text = text_at(source, line);
	auto_mem char *row = xasprintf("%6" PRIu32 "%*s%.*s", line,
				       *text ? 2 + (int)MIN(indent_of(text), MAX_SOURCE_BYTES) : 0,
				       "", MAX_SOURCE_BYTES, text + strspn(text, " \t"));

	page_print_shares(source->page, share);
	page_print_text(source->page, row);
	fputc('\n', source->page->out);
}

static const char *own_file(const struct listing *listing)
{
	vector_for_each(instruction, &listing->instructions) {
		if (instruction->own_line && *instruction->own_file)
			return instruction->own_file;
	}
	return NULL;
}

bool source_table_print(const struct page *page)
{
	struct source source = { page, page->source ? own_file(page->listing) : NULL, 0 };

	if (source.path)
		source.line_count = source_text_line_count(page->source, source.path);

	struct line_range range =
		source.line_count ? known_lines(&source) : (struct line_range){ 0 };

	if (!range.last)
		return false;
	range = widen(&source, range);

	auto_mem struct share *shares = weigh_lines(&source, range);
	uint32_t count = range.last - range.first + 1;
	bool was_shown = true;

	fputs("#\n#   Total     Self  Line  ", page->out);
	page_print_text(page, source.path);
	fputc('\n', page->out);
	for (uint32_t i = 1; i <= count; i++) {
		bool is_shown =
			count <= MAX_WHOLE_LINES || i == 1 || is_near_sample(shares, i, count);

		if (is_shown) {
			print_line(&source, range.first + i - 1, &shares[i]);
		} else if (was_shown) {
			page_print_shares(page, &shares[i]);
			fputs("   ...\n", page->out);
		}
		was_shown = is_shown;
	}
	if (shares[count + 1].total) {
		page_print_shares(page, &shares[count + 1]);
		fputs("        [on no line of this file]\n", page->out);
	}
	return true;
}
