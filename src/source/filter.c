#include "source/filter.h"

#include <ctype.h>
#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/suggest.h"
#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
/* BPF's pointer to the registers takes the place of the common fields. */
#define COMMON_FIELD_BYTES 8
#define MOST_NESTING 32

static unsigned long number_after(const char *line, const char *key)
{
	const char *found = strstr(line, key);

	return found ? strtoul(found + strlen(key), NULL, 10) : 0;
}

/* "field:const char * filename; offset:24; size:8; signed:0;" */
static void add_format_line(struct fields *fields, const char *line, bool is_syscall)
{
	const char *type = strstr(line, "field:"), *end = type ? strchr(type, ';') : NULL;

	if (!end)
		return;
	type += strlen("field:");

	bool is_array = end[-1] == ']' && memchr(type, '[', end - type);
	const char *name_end = is_array ? memrchr(type, '[', end - type) : end, *name = name_end;
	unsigned long offset = number_after(end, "offset:"), size = number_after(end, "size:");
	bool is_text = memmem(type, end - type, "char", strlen("char"));
	struct field field = { .operand = { .kind = OPERAND_FIELD,
					    .offset = offset,
					    .size = size,
					    .is_signed = number_after(end, "signed:") != 0 },
			       .may_point_to_text = is_syscall && is_text };

	while (name > type && strchr(NAME_CHARACTERS, name[-1]))
		name--;
	snprintf(field.name, sizeof(field.name), "%.*s", (int)(name_end - name), name);
	if (starts_with(type, "__data_loc") && is_text)
		field.operand.kind = OPERAND_LOCATED;
	else if (is_array && is_text)
		field.operand = (struct operand){ .kind = OPERAND_ARRAY,
						  .offset = offset,
						  .size = size < FILTER_TEXT_BYTES
								  ? size
								  : FILTER_TEXT_BYTES - 1 };
	else if (is_array || memmem(type, end - type, "_loc ", strlen("_loc ")) || !size ||
		 size > 8)
		return;
	/* A system call's arguments are whole registers, whatever their type. */
	if (is_syscall && starts_with(type, "int ") && name == type + strlen("int "))
		field.operand = (struct operand){
			.kind = OPERAND_FIELD, .offset = offset, .size = 4, .is_signed = true
		};
	if (offset >= COMMON_FIELD_BYTES && offset <= UINT16_MAX && *field.name)
		vector_push(&fields->list, field);
}

void fields_add_format(struct fields *fields, FILE *format, bool is_syscall)
{
	char line[512];

	while (format && fgets(line, sizeof(line), format) && !starts_with(line, "print fmt:"))
		add_format_line(fields, line, is_syscall);
}

void fields_add_arguments(struct fields *fields, unsigned int count, bool of_program)
{
	for (unsigned int i = 0; i < count; i++) {
		struct field field = { .operand = { .kind = OPERAND_ARGUMENT, .offset = i },
				       .may_point_to_text = of_program };

		snprintf(field.name, sizeof(field.name), "arg%u", i + 1);
		vector_push(&fields->list, field);
	}
}

static const struct field *field_named(const struct fields *fields, const char *name, size_t length)
{
	vector_for_each(field, &fields->list) {
		if (strlen(field->name) == length && !memcmp(field->name, name, length))
			return field;
	}
	return NULL;
}

void fields_add_common(struct fields *fields)
{
	static const struct field common[] = {
		{ .name = "comm", .operand = { .kind = OPERAND_COMM } },
		{ .name = "COMM", .operand = { .kind = OPERAND_COMM } },
		{ .name = "cpu", .operand = { .kind = OPERAND_CPU, .size = 4 } },
		{ .name = "CPU", .operand = { .kind = OPERAND_CPU, .size = 4 } },
		{ .name = "common_pid", .operand = { .kind = OPERAND_TID, .size = 4 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(common); i++) {
		if (!field_named(fields, common[i].name, strlen(common[i].name)))
			vector_push(&fields->list, common[i]);
	}
}

struct filter_parser {
	const char *what, *text, *cursor;
	struct fields *fields;
	struct hit_rules *rules;
	int nesting;
	struct error *err;
};

static bool skip_token(struct filter_parser *parser, const char *token)
{
	parser->cursor += strspn(parser->cursor, BLANKS);
	if (!starts_with(parser->cursor, token))
		return false;
	parser->cursor += strlen(token);
	return true;
}

static int expected(const struct filter_parser *parser, const char *what)
{
	return error_usage(parser->err, "bad %s '%.200s': write %s %s%.40s%s", parser->what,
			   parser->text, what, *parser->cursor ? "in place of '" : "at its end",
			   parser->cursor, *parser->cursor ? "'" : "");
}

static bool is_text(const struct operand *operand)
{
	return operand->kind >= OPERAND_COMM;
}

static int parse_type(struct filter_parser *parser, struct operand *operand)
{
	static const char *const bits[] = { "8", "16", "32", "64" };

	operand->is_signed = skip_token(parser, "s");
	if (operand->is_signed || skip_token(parser, "u")) {
		for (size_t i = 0; i < ARRAY_SIZE(bits); i++) {
			operand->size = 1 << i;
			if (skip_token(parser, bits[i]))
				return 0;
		}
	}
	return expected(parser, "a type from s8 to u64");
}

static int parse_field(struct filter_parser *parser, struct field *ret)
{
	skip_token(parser, "$");

	size_t length = strspn(parser->cursor, NAME_CHARACTERS);
	const struct field *field = field_named(parser->fields, parser->cursor, length);

	if (!length)
		return expected(parser, "a field");
	if (!field) {
		auto_vector VECTOR(const char *) names = { 0 };
		auto_mem char *word = xstrndup(parser->cursor, length < 64 ? length : 64);

		vector_for_each(known, &parser->fields->list) {
			if (!isupper((unsigned char)known->name[0]))
				vector_push(&names, known->name);
		}

		auto_mem char *advice = suggest_advice(word, names.items, names.size);

		return error_usage(parser->err, "unknown field '%s' in the %s: %s", word,
				   parser->what, advice);
	}
	parser->cursor += length;
	*ret = *field;
	ret->may_point_to_text |= skip_token(parser, ".ustring") && !is_text(&field->operand);
	if (field->operand.kind != OPERAND_ARGUMENT)
		return 0;
	parser->fields->used_arguments |= 1U << field->operand.offset;
	return skip_token(parser, ":") ? parse_type(parser, &ret->operand) : 0;
}

static int parse_pattern(struct filter_parser *parser, struct filter_test *test)
{
	char quote = skip_token(parser, "\"") ? '"' : skip_token(parser, "'") ? '\'' : '\0';
	size_t length = strcspn(parser->cursor, quote ? (char[]){ quote, '\0' } : "&|()" BLANKS);

	if (quote ? !parser->cursor[length] : !length)
		return expected(parser, "a text in quotes");
	if (length >= FILTER_PATTERN_BYTES)
		return expected(parser, "a shorter text");
	if (test->comparison == COMPARE_GLOB && memchr(parser->cursor, '[', length))
		return expected(parser, "a pattern with only * and ?");
	memcpy(test->pattern, parser->cursor, length);
	parser->cursor += length + (quote != '\0');
	return 0;
}

static int parse_number(struct filter_parser *parser, struct filter_test *test)
{
	char *end;

	errno = 0;
	test->number = strtoull(parser->cursor, &end, 0);
	if (errno || end == parser->cursor || isalnum((unsigned char)*end))
		return expected(parser, "a number");
	parser->cursor = end;
	return 0;
}

static int parse_test(struct filter_parser *parser)
{
	static const struct {
		const char *token;
		enum comparison comparison;
		bool is_negated;
	} operators[] = {
		{ "==", COMPARE_EQUAL, false },	 { "!=", COMPARE_EQUAL, true },
		{ "<=", COMPARE_GREATER, true }, { ">=", COMPARE_LESS, true },
		{ "<", COMPARE_LESS, false },	 { ">", COMPARE_GREATER, false },
		{ "&", COMPARE_ANY_BIT, false }, { "~", COMPARE_GLOB, false },
	};
	struct field field;
	size_t found = 0;

	if (parser->rules->test_count == MAX_FILTER_TESTS)
		return error_usage(parser->err, "the filter is too long: give at most %d tests",
				   MAX_FILTER_TESTS);
	if (parse_field(parser, &field) < 0)
		return -1;
	while (found < ARRAY_SIZE(operators) && !skip_token(parser, operators[found].token))
		found++;
	if (found == ARRAY_SIZE(operators))
		return expected(parser, "one of == != < <= > >= & ~");
	skip_token(parser, "");

	struct filter_test *test = &parser->rules->tests[parser->rules->test_count++];

	*test = (struct filter_test){ field.operand, .comparison = operators[found].comparison };
	test->next[!operators[found].is_negated] = FILTER_ACCEPTS;
	test->next[operators[found].is_negated] = FILTER_REJECTS;
	if (!is_text(&field.operand) && test->comparison != COMPARE_GLOB &&
	    *parser->cursor != '"' && *parser->cursor != '\'')
		return parse_number(parser, test);
	if (!is_text(&field.operand) && !field.may_point_to_text)
		return error_usage(parser->err,
				   "the field '%s' holds a number: compare it with one, or write "
				   "%s.ustring if it points to a text in the program",
				   field.name, field.name);
	if (test->comparison == COMPARE_EQUAL)
		test->comparison = COMPARE_TEXT;
	else if (test->comparison != COMPARE_GLOB)
		return error_usage(parser->err, "'%s' cannot compare texts: write ==, != or ~",
				   operators[found].token);
	return parse_pattern(parser, test);
}

/* The tests from `first` on form an expression, whose verdicts may yet lead elsewhere. */
static void redirect(struct hit_rules *rules, size_t first, uint8_t on_accept, uint8_t on_reject)
{
	for (size_t i = 2 * first; i < 2 * rules->test_count; i++) {
		uint8_t *next = &rules->tests[i / 2].next[i % 2];

		*next = *next == FILTER_ACCEPTS	  ? on_accept
			: *next == FILTER_REJECTS ? on_reject
						  : *next;
	}
}

static int parse_any(struct filter_parser *parser);

// NOLINTNEXTLINE(misc-no-recursion): MOST_NESTING bounds it
static int parse_factor(struct filter_parser *parser)
{
	size_t first = parser->rules->test_count;
	bool is_negated = false;

	while (skip_token(parser, "!"))
		is_negated = !is_negated;
	if (!skip_token(parser, "(")) {
		if (parse_test(parser) < 0)
			return -1;
	} else if (++parser->nesting > MOST_NESTING) {
		return expected(parser, "fewer parentheses");
	} else if (parse_any(parser) < 0) {
		return -1;
	} else if (!skip_token(parser, ")")) {
		return expected(parser, "')'");
	} else {
		parser->nesting--;
	}
	if (is_negated)
		redirect(parser->rules, first, FILTER_REJECTS, FILTER_ACCEPTS);
	return 0;
}

// NOLINTNEXTLINE(misc-no-recursion)
static int parse_any(struct filter_parser *parser)
{
	struct hit_rules *rules = parser->rules;
	size_t first = rules->test_count, first_factor = first;

	while (parse_factor(parser) == 0) {
		if (skip_token(parser, "&&")) {
			redirect(rules, first_factor, rules->test_count, FILTER_REJECTS);
		} else if (skip_token(parser, "||")) {
			redirect(rules, first, FILTER_ACCEPTS, rules->test_count);
			first_factor = rules->test_count;
		} else {
			return 0;
		}
	}
	return -1;
}

int filter_compile(const char *text, struct fields *fields, struct hit_rules *rules,
		   struct error *err)
{
	struct filter_parser parser = { "filter", text, text, fields, rules, .err = err };

	if (parse_any(&parser) < 0)
		return -1;
	return *parser.cursor ? expected(&parser, "&& or ||") : 0;
}

int weight_compile(const char *text, struct fields *fields, struct hit_rules *rules,
		   struct error *err)
{
	struct filter_parser parser = { "weight", text, text, fields, rules, .err = err };
	struct field field;

	if (parse_field(&parser, &field) < 0)
		return -1;
	if (is_text(&field.operand))
		return error_usage(err, "the field '%s' holds a text: weigh by a number",
				   field.name);
	rules->weight = field.operand;
	return *parser.cursor ? expected(&parser, "nothing") : 0;
}
