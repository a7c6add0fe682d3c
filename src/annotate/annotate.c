#include "annotate/annotate.h"

#include <inttypes.h>
#include <string.h>

#include "annotate/listing.h"
#include "annotate/shares.h"
#include "annotate/source_text.h"
#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"

#define SHARES_WIDTH 18
#define MAX_SOURCE_BYTES 200

struct page {
	const struct profile *profile;
	const struct selection *selection;
	const struct subject *subject;
	const struct listing *listing;
	struct source_text *source; /* NULL without the binary, as the source may differ too */
	FILE *out;
};

struct source_row {
	const struct instruction *first;
	struct share share;
};

static void print_text(const char *text, FILE *out)
{
	auto_mem char *printable = text_printable(text);

	fputs(printable, out);
}

static void print_shares(const struct page *page, const struct share *share)
{
	double whole = page->subject->total;

	if (share->total)
		fprintf(page->out, "%8.2f%%%8.2f%%", 100.0 * share->total / whole,
			100.0 * share->self / whole);
	else
		fprintf(page->out, "%*s", SHARES_WIDTH, "");
}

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

	print_text(text, page->out);
	fputc('\n', page->out);
}

static int compare_rows(const void *left, const void *right)
{
	const struct source_row *a = left, *b = right;

	return compare_numbers(b->share.total, a->share.total)
		       ?: compare_numbers(a->first->position, b->first->position);
}

/* Numbers the subject's frames by instruction, from 1. */
static uint32_t *group_by_instruction(const struct page *page)
{
	uint32_t *groups = xcalloc(page->profile->frame_count, sizeof(*groups));

	vector_for_each(id, &page->subject->frames) {
		const struct instruction *found =
			listing_find(page->listing, page->profile->frames[*id].address);

		groups[*id] = found ? found - page->listing->instructions.items + 1 : NO_GROUP;
	}
	return groups;
}

static void print_source_lines(const struct page *page)
{
	auto_mem uint32_t *groups = group_by_instruction(page);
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
		print_shares(page, &row->share);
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
	auto_mem uint32_t *groups = group_by_instruction(page);
	auto_mem struct share *shares =
		shares_weigh(page->profile, page->selection, groups, listing->instructions.size);
	const struct instruction *before = NULL;
	bool is_offset = !listing->binary && (page->subject->mapping->kind == CODE_USER ||
					      page->subject->mapping->kind == CODE_INTERPRETED);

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
			print_shares(page, &(struct share){ 0 });
			print_source(page, at, basename(at->file));
		}
		print_shares(page, &shares[i + 1]);
		fprintf(page->out, "  %10" PRIx64 "%s", at->address, at->text ? ":  " : "");
		print_text(at->text ?: "", page->out);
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
	print_text(demangle || !*function->raw_name ? function->name : function->raw_name,
		   page->out);
	fputs("\n# File: ", page->out);
	print_text(name_or_unknown(subject->mapping->path), page->out);
	fprintf(page->out, "\n# Share: %.2f%% total, %.2f%% self of event '",
		100.0 * subject->total / whole, 100.0 * subject->self / whole);
	print_text(event->info.name, page->out);
	fputs("'\n", page->out);
}

int annotate(const struct profile *profile, const struct report_options *options,
	     const char *symbol, FILE *out, struct error *err)
{
	const struct profile_event *event;

	if (report_find_event(profile, options->event, &event, err) < 0)
		return -1;

	auto_free(selection) struct selection *selection = selection_new(profile, event, options);
	auto_subjects struct subjects subjects = { 0 };

	if (subjects_choose(&subjects, profile, selection, symbol, err) < 0)
		return -1;
	vector_for_each(subject, &subjects.chosen) {
		auto_listing struct listing listing = { 0 };

		listing_read(&listing, profile, *subject, options->demangle);

		auto_free(source_text) struct source_text *source =
			listing.binary ? source_text_new(listing.binary) : NULL;
		const struct page page = { profile, selection, *subject, &listing, source, out };

		if (subject != subjects.chosen.items)
			fputc('\n', out);
		print_heading(&page, event, options->demangle);
		print_source_lines(&page);
		if (!subject_is_interpreted(*subject) && has_addresses(&listing))
			print_instructions(&page);
	}
	return 0;
}
