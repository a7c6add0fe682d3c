#include "annotate/page.h"

#include "base/alloc.h"
#include "base/text.h"

#define SHARES_WIDTH 18

void page_print_text(const struct page *page, const char *text)
{
	auto_mem char *printable = text_printable(text);

	fputs(printable, page->out);
}

void page_print_shares(const struct page *page, const struct share *share)
{
	double whole = page->subject->total;

	if (share->total)
		fprintf(page->out, "%8.2f%%%8.2f%%", 100.0 * share->total / whole,
			100.0 * share->self / whole);
	else
		fprintf(page->out, "%*s", SHARES_WIDTH, "");
}

uint32_t *page_group_by_instruction(const struct page *page)
{
	uint32_t *groups = xcalloc(page->profile->frame_count, sizeof(*groups));

	vector_for_each(id, &page->subject->frames) {
		const struct instruction *found = listing_find(
			page->listing, subject_position(page->profile, page->subject, *id));

		groups[*id] = found ? found - page->listing->instructions.items + 1 : NO_GROUP;
	}
	return groups;
}
