#include "annotate/annotate.h"

#include <inttypes.h>
#include <string.h>

#include "annotate/source_table.h"
#include "base/alloc.h"
#include "base/intern.h"

struct source_row {
	const struct instruction *first;
	struct share share;
};

static void print_source(const struct page *page, const struct instruction *instruction,
			 const char *path)
{
	const char *code =
		page->source ? source_text_line(page->source, instruction->file, instruction->line)
			     : "";
	const char *inlined = instruction->inlined;
	auto_mem char *text =
		xasprintf("  %s:%" PRIu32 "%s%s%s%s%.*s", name_or_unknown(path), instruction->line,
			  inlined ? " (" : "", inlined ?: "", inlined ? ")" : "", *code ? "  " : "",
			  MAX_SOURCE_BYTES, code);

	page_print_text(page, text);
	fputc('\n', page->out);
}

static int compare_rows(const void *left, const void *right)
{
	const struct source_row *a = left, *b = right;

	return compare_numbers(b->share.total, a->share.total)
		       ?: compare_numbers(a->first->position, b->first->position);
}

static void print_source_lines(const struct page *page)
{
	auto_mem uint32_t *groups = page_group_by_instruction(page);
	auto_vector VECTOR(struct source_row) rows = { 0 };
	auto_intern struct intern lines = { 0 };
	bool any_known = false;

	vector_for_each(id, &page->subject->frames) {
		if (groups[*id] == NO_GROUP)
			continue;

		const struct instruction *at = &page->listing->instructions.items[groups[*id] - 1];
		auto_mem char *key = xasprintf("%s:%" PRIu32, at->file, at->line);

		groups[*id] = intern_add_string(&lines, key) + 1;
		if (groups[*id] > rows.size)
			vector_push(&rows, (struct source_row){ .first = at });
		any_known |= at->file[0];
	}
	if (!any_known)
		return;

	auto_mem struct share *shares =
		shares_weigh(page->profile, page->selection, groups, rows.size);

	for (size_t i = 0; i < rows.size; i++)
		rows.items[i].share = shares[i + 1];
	vector_sort(&rows, compare_rows);
	fputs("#\n#   Total     Self  Source line\n", page->out);
	vector_for_each(row, &rows) {
		page_print_shares(page, &row->share);
		print_source(page, row->first, row->first->file);
	}
}

static bool starts_source_line(const struct instruction *at, const struct instruction *before)
{
	return at->file[0] && (!before || at->starts_symbol || at->line != before->line ||
			       strcmp(at->file, before->file) != 0);
}

static void print_instructions(const struct page *page)
{
	const struct listing *listing = page->listing;
	auto_mem uint32_t *groups = page_group_by_instruction(page);
	auto_mem struct share *shares =
		shares_weigh(page->profile, page->selection, groups, listing->instructions.size);
	const struct instruction *before = NULL;
	bool is_offset = !listing->binary && page->subject->mapping->kind == CODE_USER;

	fprintf(page->out, "#\n#   Total     Self  %s\n",
		listing->binary ? "Instruction"
		: is_offset	? "Offset in the file"
				: "Address");
	for (size_t i = 0; i < listing->instructions.size; i++) {
		const struct instruction *at = &listing->instructions.items[i];

		/* Frames with one address all count for one of their entries. */
		if (!at->text && !shares[i + 1].total)
			continue;
		if (before && at->starts_symbol)
			fputc('\n', page->out);
		if (starts_source_line(at, before)) {
			page_print_shares(page, &(struct share){ 0 });
			print_source(page, at, basename(at->file));
		}
		page_print_shares(page, &shares[i + 1]);
		fprintf(page->out, "  %10" PRIx64 "%s", at->address, at->text ? ":  " : "");
		page_print_text(page, at->text ?: "");
		fputc('\n', page->out);
		before = at;
	}
}

/* Folded stacks have none. */
static bool has_addresses(const struct listing *listing)
{
	vector_for_each(instruction, &listing->instructions) {
		if (instruction->address || instruction->text)
			return true;
	}
	return false;
}

static void print_heading(const struct page *page, const struct profile_event *event, bool demangle)
{
	const struct subject *subject = page->subject;
	const struct profile_function *function = subject->function;
	double whole = page->selection->whole ?: 1;

	fputs("# Function: ", page->out);
	page_print_text(page,
			demangle || !*function->raw_name ? function->name : function->raw_name);
	fputs("\n# File: ", page->out);
	page_print_text(page, name_or_unknown(subject->path));
	fprintf(page->out, "\n# Share: %.2f%% total, %.2f%% self of event '",
		100.0 * subject->total / whole, 100.0 * subject->self / whole);
	page_print_text(page, event->info.name);
	fputs("'\n", page->out);
}

static bool has_inlined_code(const struct listing *listing)
{
	vector_for_each(instruction, &listing->instructions) {
		if (instruction->inlined)
			return true;
	}
	return false;
}

static void print_tables(const struct page *page, bool source_first)
{
	bool is_managed = page->subject->is_managed;
	bool has_source = source_first && source_table_print(page);

	if (!has_source || has_inlined_code(page->listing))
		print_source_lines(page);
	if (is_managed && !source_first)
		has_source = source_table_print(page);
	/* Code that was made at run time has a name such as <string> for its file. */
	if (is_managed && !has_source && page->subject->path[0] != '<')
		note("cannot read the lines of %s: name its directory with --source-dir",
		     page->subject->path);
	if (!is_managed && has_addresses(page->listing))
		print_instructions(page);
}

int annotate(const struct profile *whole, const struct report_options *options,
	     const struct annotate_request *request, FILE *out, struct error *err)
{
	auto_frame_view struct frame_view view = { 0 };
	const struct profile *profile = frame_view_of(&view, whole, options);
	const struct profile_event *event;

	if (report_find_event(profile, options->event, &event, err) < 0)
		return -1;

	auto_free(selection) struct selection *selection = selection_new(profile, event, options);
	auto_subjects struct subjects subjects = { 0 };

	if (subjects_choose(&subjects, profile, selection, request->symbol, err) < 0)
		return -1;
	vector_for_each(subject, &subjects.chosen) {
		auto_listing struct listing listing = { 0 };
		auto_free(source_text) struct source_text *source = NULL;

		listing_read(&listing, profile, *subject, options);
		if (listing.binary)
			source = source_text_new(listing.binary, request->source_directory);
		else if ((*subject)->is_managed)
			source = source_text_of_function(profile, (*subject)->function,
							 request->source_directory);

		const struct page page = { profile, selection, *subject, &listing, source, out };

		if (subject != subjects.chosen.items)
			fputc('\n', out);
		print_heading(&page, event, options->demangle);
		print_tables(&page, request->source_first);
	}
	return 0;
}
