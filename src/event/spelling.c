#include "event/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "event/source_names.h"
#include "event/sysfs.h"

/* The first `stop` outside quotes, or the end of the text. */
static const char *find_unquoted(const char *text, char stop)
{
	for (bool quoted = false; *text && (quoted || *text != stop); text++)
		quoted ^= *text == '\'';
	return text;
}

static char *unquoted(const char *start, const char *end)
{
	auto_mem char *value = text_trimmed_between(start, end);
	size_t length = strlen(value);

	if (length >= 2 && value[0] == '\'' && value[length - 1] == '\'')
		return xstrndup(value + 1, length - 2);
	return take(value);
}

int terms_parse(const char *text, term_list *terms, struct error *err)
{
	const char *rest = text;

	if (!text[strspn(text, BLANKS)])
		return 0;
	do {
		const char *end = find_unquoted(rest, ',');
		const char *equals = memchr(rest, '=', end - rest);
		struct term term = { text_trimmed_between(rest, equals ?: end),
				     equals ? unquoted(equals + 1, end) : NULL };

		vector_push(terms, term);
		if (!*term.key || strchr(term.key, '/') || (term.value && !*term.value))
			return error_usage(err,
					   "a term is incomplete in '/%s/': write "
					   "/TERM=VALUE,TERM=VALUE/",
					   text);
		rest = end;
	} while (*rest++);
	return 0;
}

void term_list_deinit(term_list *terms)
{
	vector_for_each(term, terms) {
		free(term->key);
		free(term->value);
	}
	vector_deinit(terms);
}

int term_number(const struct term *term, uint64_t *value, struct error *err)
{
	if (!sysfs_number(term->value ?: "1", value))
		return error_usage(err, "bad value in '%s=%s': give a number such as 100 or 0x64",
				   term->key, term->value);
	return 0;
}

static const char *end_of_head(const char *text)
{
	const char *end = text + strcspn(text, "/,{}");

	/* A breakpoint's length follows a slash that has no partner. */
	if (starts_with(text, BREAKPOINT_PREFIX) && *end == '/' && isdigit((unsigned char)end[1]))
		end += 1 + strcspn(end + 1, "/,{}");
	return end;
}

int spelling_read(const char **cursor, struct spelling *spelling, struct error *err)
{
	const char *start = *cursor + strspn(*cursor, BLANKS);
	const char *head_end = source_head_end(start) ?: end_of_head(start);

	spelling->head = text_trimmed_between(start, head_end);
	if (*head_end != '/') {
		spelling->text = xstrdup(spelling->head);
		*cursor = head_end;
		return 0;
	}

	const char *closing = find_unquoted(head_end + 1, '/');

	if (!*closing)
		return error_usage(err,
				   "a closing slash or quote is missing in '%s': write "
				   "EVENT/TERM=VALUE,.../",
				   start);

	auto_mem char *terms = xstrndup(head_end + 1, closing - head_end - 1);

	*cursor = closing + strcspn(closing, ",{}");
	spelling->text = text_trimmed_between(start, *cursor);
	spelling->tail = spelling->text + (closing + 1 - start);
	return terms_parse(terms, &spelling->terms, err);
}

void spelling_deinit(struct spelling *spelling)
{
	free(spelling->text);
	free(spelling->head);
	term_list_deinit(&spelling->terms);
}
