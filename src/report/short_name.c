#include "report/short_name.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

#define OPERATOR "operator"

static bool is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* Past the bracket that closes the one at `at`; NULL if none does. */
static const char *past_brackets(const char *at)
{
	size_t angles = 0, others = 0;

	do {
		if (!*at)
			return NULL;
		/* In parentheses these may be comparisons, and "->" is no bracket. */
		if (!others && (*at == '<' || (*at == '>' && at[-1] != '-')))
			angles += *at == '<' ? 1 : -1;
		else if (strchr("([{", *at))
			others++;
		else if (others && strchr(")]}", *at))
			others--;
		at++;
	} while (angles || others);
	return at;
}

/* The length of "operator<<" or "operator()" if that starts here; else 0. */
static size_t operator_length(const char *name, const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=",
					     ">=",  "->",  "()",  "<",	 ">",  " " };

	if (!starts_with(at, OPERATOR) || (at > name && is_word_character(at[-1])))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		if (starts_with(at + strlen(OPERATOR), signs[i]))
			return strlen(OPERATOR) + strlen(signs[i]);
	}
	return strlen(OPERATOR) + strspn(at + strlen(OPERATOR), "+-*/%^&|~!=[],");
}

/* Rust's "<Type as Trait>::method" is Type's. Returns where the rest starts. */
static const char *copy_self_type(const char *name, char **out)
{
	const char *end = name[0] == '<' ? past_brackets(name) : NULL;

	if (!end || !starts_with(end, "::"))
		return name;
	for (const char *at = name + 1; at < end - 1 && !starts_with(at, " as ");) {
		if (*at == '<')
			at = past_brackets(at) ?: end;
		else
			*(*out)++ = *at++;
	}
	return end;
}

char *short_name(const char *name)
{
	auto_mem char *result = xcalloc(strlen(name) + 1, 1);
	char *out = result, *own_name = result, *after_space = result;
	bool follows_name = false, follows_template = false, is_operator = false;
	const char *at = copy_self_type(name, &out);

	/* Neither language starts a name with any other bracket of this kind. */
	if (*at == '<')
		return xstrdup(name);
	while (*at) {
		size_t length = operator_length(name, at);
		bool is_turbofish = starts_with(at, "::<") && !starts_with(at, "::<impl ");

		if (length) {
			out = mempcpy(out, at, length);
			at += length + starts_with(at + length, " <");
			follows_name = is_operator = true;
		} else if (follows_name && (*at == '<' || *at == '(' || is_turbofish)) {
			/* Only a template's name has its return type. */
			if (*at == '(' && follows_template)
				own_name = after_space;
			follows_template = *at != '(';
			at = past_brackets(at + 2 * is_turbofish);
			if (!at)
				return xstrdup(name);
			at += !follows_template && starts_with(at, " const") ? strlen(" const") : 0;
		} else if (*at == '(' && past_brackets(at)) {
			length = past_brackets(at) - at;
			out = mempcpy(out, at, length);
			at += length;
		} else {
			if (*at == ' ' && !is_operator)
				after_space = out + 1;
			follows_name = is_word_character(*at);
			follows_template = false;
			*out++ = *at++;
		}
	}
	return xstrdup(*own_name ? own_name : name);
}
