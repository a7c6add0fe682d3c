#include "report/columns.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "profile/labels.h"
#include "profile/language.h"
#include "report/fitting.h"
#include "report/short_name.h"

/* Only the last column, which pushes nothing aside, may be wider. */
#define WIDEST_COLUMN 60
#define NARROWEST_COLUMN 7
#define NARROWEST_LAST_COLUMN 22

static const char *const titles[SORT_KEY_COUNT] = {
	[SORT_COMM] = "Command",	 [SORT_PID] = "Pid",	   [SORT_TID] = "Tid",
	[SORT_DSO] = "Shared Object",	 [SORT_SYMBOL] = "Symbol", [SORT_CPU] = "CPU",
	[SORT_CGROUP] = "Cgroup",	 [SORT_UNIT] = "Unit",	   [SORT_CONTAINER] = "Container",
	[SORT_PARENT] = "Parent symbol", [SORT_TIME] = "Time",	   [SORT_CMDLINE] = "Command line",
	[SORT_SRCLINE] = "Source:Line",	 [SORT_CALLER] = "Caller", [SORT_LANGUAGE] = "Language",
};

static const char *const kind_marks[] = {
	[CODE_USER] = "[.] ",
	[CODE_JIT] = "[.] ",
	[CODE_KERNEL] = "[k] ",
	[CODE_MARKER] = "[-] ",
};

static const char *const kind_names[] = {
	[CODE_USER] = "user",
	[CODE_JIT] = "user",
	[CODE_KERNEL] = "kernel",
	[CODE_MARKER] = "marker",
};

const char *sort_key_title(const struct report_options *options, enum sort_key key)
{
	return sort_key_open_label(options, key) ?: titles[key];
}

const char *code_mark(enum code_kind kind, enum language language)
{
	return language_marks[language] ?: kind_marks[kind];
}

const char *code_kind_name(enum code_kind kind)
{
	return kind_names[kind];
}

/* A value as it is shown. Widths are in terminal columns. */
struct cell {
	const char *mark, *text;
	size_t width;
	char *owned;
	char digits[12];
};

#define auto_cell __attribute__((cleanup(cell_deinit)))

static void cell_deinit(struct cell *cell)
{
	free(cell->owned);
}

static void cell_init(struct cell *cell, const struct columns *columns,
		      const struct histogram_row *row, enum sort_key key)
{
	struct key_value value = row_value(columns->row_keys, row, key);
	auto_mem char *shortened = NULL;
	size_t plain = 0;

	/* Scripts that read perf's tables know only its marks. */
	if (!row_keys_options(columns->row_keys)->screen.width)
		value.language = LANGUAGE_NONE;
	cell->mark = key == SORT_SYMBOL ? code_mark(value.kind, value.language) : "";
	cell->text = value.text;
	if (!value.text) {
		snprintf(cell->digits, sizeof(cell->digits), "%" PRId32, value.number);
		cell->text = value.number == TASK_UNKNOWN ? "-" : cell->digits;
	}
	if (columns->shortens_names && value.text && (key == SORT_SYMBOL || key == SORT_PARENT))
		shortened = short_name(value.text);
	if (value.inlined || shortened)
		cell->text = cell->owned = xasprintf("%s%s", shortened ?: value.text,
						     value.inlined ? INLINED_MARK : "");
	while (cell->text[plain] >= ' ' && cell->text[plain] <= '~')
		plain++;
	cell->width = plain;
	if (cell->text[plain]) {
		auto_mem char *earlier = cell->owned;

		cell->text = cell->owned = text_printable(cell->text);
		cell->width = text_width(cell->text);
	}
	cell->width += strlen(cell->mark);
}

static void cell_shorten(struct cell *cell, size_t width, enum kept_part kept)
{
	char *shortened = text_fitted(cell->text, width - strlen(cell->mark), kept);

	free(cell->owned);
	cell->text = cell->owned = shortened;
	cell->width = strlen(cell->mark) + text_width(shortened);
}

static bool is_numeric(enum sort_key key)
{
	return sort_key_label(key) && sort_key_label(key)->is_id;
}

static bool is_padded(const struct columns *columns, unsigned int column)
{
	return column + 1 < columns->count || is_numeric(columns->keys[column]);
}

/* Other programs' profiles often know no commands, or no files. */
static bool profile_knows(const struct profile *profile, enum sort_key key)
{
	if (key == SORT_COMM)
		return profile_has_label(profile, LABEL_COMM, NULL);
	for (uint32_t i = 0; key == SORT_DSO && i < profile->mapping_count; i++) {
		const struct profile_mapping *mapping = &profile->mappings[i];

		if (*mapping->path && mapping->kind != CODE_MARKER)
			return true;
	}
	return key != SORT_DSO;
}

void columns_init(struct columns *columns, const struct row_keys *keys)
{
	const struct report_options *options = row_keys_options(keys);

	*columns = (struct columns){ .row_keys = keys };
	for (unsigned int i = 0; i < options->key_count; i++) {
		enum sort_key key = options->keys[i];
		const char *title = sort_key_title(options, key);

		if (!options->keys_chosen && !profile_knows(row_keys_profile(keys), key))
			continue;
		columns->widths[columns->count] = text_width(title);
		columns->keys[columns->count++] = key;
	}
}

void columns_measure(struct columns *columns, const struct histogram_row *row)
{
	for (unsigned int column = 0; column < columns->count && is_padded(columns, column);
	     column++) {
		auto_cell struct cell cell = { 0 };

		cell_init(&cell, columns, row, columns->keys[column]);
		columns->widths[column] =
			MAX(columns->widths[column], MIN(cell.width, WIDEST_COLUMN));
	}
}

/* The widest of the others gives way, until the last has half of the room. */
void columns_fit(struct columns *columns, const struct screen *screen, size_t used)
{
	size_t room = screen->width - MIN(screen->width, used + COLUMN_GAP * columns->count),
	       others = 0;

	if (!screen->width || !columns->count)
		return;
	for (unsigned int i = 0; i + 1 < columns->count; i++)
		others += columns->widths[i];
	while (others > room * 2 / 5) {
		size_t *widest = NULL;

		for (unsigned int i = 0; i + 1 < columns->count; i++) {
			if (!is_numeric(columns->keys[i]) &&
			    columns->widths[i] > (widest ? *widest : NARROWEST_COLUMN))
				widest = &columns->widths[i];
		}
		if (!widest)
			break;
		--*widest;
		others--;
	}
	columns->shortens_names = !row_keys_options(columns->row_keys)->full_names;
	if (columns->shortens_names)
		columns->last_width = MAX(room - MIN(room, others), NARROWEST_LAST_COLUMN);
}

static void print_spaces(size_t count, FILE *out)
{
	while (count--)
		putc_unlocked(' ', out);
}

static void print_cell(const struct columns *columns, unsigned int column, struct cell *cell,
		       FILE *out)
{
	bool on_the_right = is_numeric(columns->keys[column]);
	enum kept_part kept = columns->shortens_names && columns->keys[column] == SORT_SYMBOL
				      ? KEEP_END
				      : KEEP_BOTH_ENDS;
	size_t padding = 0;

	if (is_padded(columns, column)) {
		if (cell->width > columns->widths[column])
			cell_shorten(cell, columns->widths[column], kept);
		padding = columns->widths[column] - cell->width;
	} else if (columns->last_width && cell->width > columns->last_width) {
		cell_shorten(cell, columns->last_width, kept);
	}
	print_spaces(COLUMN_GAP + (on_the_right ? padding : 0), out);
	fputs_unlocked(cell->mark, out);
	fputs_unlocked(cell->text, out);
	print_spaces(on_the_right ? 0 : padding, out);
}

void columns_print_titles(const struct columns *columns, FILE *out)
{
	for (unsigned int column = 0; column < columns->count; column++) {
		const char *title =
			sort_key_title(row_keys_options(columns->row_keys), columns->keys[column]);
		auto_cell struct cell cell = { .mark = "",
					       .text = title,
					       .width = text_width(title) };

		print_cell(columns, column, &cell, out);
	}
}

void columns_print_row(const struct columns *columns, const struct histogram_row *row, FILE *out)
{
	for (unsigned int column = 0; column < columns->count; column++) {
		auto_cell struct cell cell = { 0 };

		cell_init(&cell, columns, row, columns->keys[column]);
		print_cell(columns, column, &cell, out);
	}
}

void columns_put_json(json_t *object, const struct row_keys *keys, const struct histogram_row *row)
{
	const struct report_options *options = row_keys_options(keys);

	for (unsigned int i = 0; i < options->key_count; i++) {
		enum sort_key key = options->keys[i];
		struct key_value value = row_value(keys, row, key);

		json_put(object, sort_key_name(options, key),
			 value.text ? json_string(value.text)
				    : json_count_if(value.number >= 0, value.number));
		if (key == SORT_SYMBOL) {
			json_put(object, "kind", json_string(kind_names[value.kind]));
			json_put(object, "inlined", json_boolean(value.inlined));
			if (value.language)
				json_put(object, "language",
					 json_string(language_names[value.language]));
		}
	}
}
