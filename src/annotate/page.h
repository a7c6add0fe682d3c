/* What the tables of one annotated function are made from, and how their rows start. */
#pragma once

#include "annotate/listing.h"
#include "annotate/shares.h"
#include "annotate/source_text.h"

#define MAX_SOURCE_BYTES 200

struct page {
	const struct profile *profile;
	const struct selection *selection;
	const struct subject *subject;
	const struct listing *listing;
	struct source_text *source; /* NULL without the binary, as the source may differ too */
	FILE *out;
};

void page_print_text(const struct page *page, const char *text);
/* Blank if there are no samples. */
void page_print_shares(const struct page *page, const struct share *share);

/* Numbers the subject's frames by instruction, from 1. The caller frees the array. */
uint32_t *page_group_by_instruction(const struct page *page);
