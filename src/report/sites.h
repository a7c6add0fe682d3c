/*
 * The names that reports show for frames. A site is a function in a file; a frame expands to one
 * site, or with inlined functions to several. Work that is done per site is not repeated per frame.
 */
#pragma once

#include "base/vector.h"
#include "profile/stacks.h"
#include "report/report.h"

#define UNKNOWN_NAME "[unknown]"
#define INLINED_MARK " (inlined)"

/* Its strings are the profile's. */
struct report_site {
	const char *dso, *symbol; /* never empty */
	const char *file;	  /* of the source; "" if unknown */
	uint32_t line;		  /* 0 if unknown, and always from sites_init() */
	enum code_kind kind;	  /* interpreted code is shown as user code */
	enum language language;
	bool inlined;
};

struct sites {
	/* Frame f has labels[starts[f]] up to labels[starts[f + 1]], outermost first. */
	uint32_t *starts;
	VECTOR(uint32_t) labels;
};

/* Gives a number to a site; sites that a report does not tell apart get the same one. */
typedef uint32_t site_labeller(const struct report_site *site, void *context);

void sites_init(struct sites *sites, const struct profile *profile,
		const struct report_options *options, site_labeller *label, void *context);
/* The same, but each source line of a function is a site of its own. */
void sites_init_by_line(struct sites *sites, const struct profile *profile,
			const struct report_options *options, site_labeller *label, void *context);
void sites_deinit(struct sites *sites);

typedef VECTOR(uint32_t) label_list;

static inline void labels_reverse(uint32_t *labels, size_t count)
{
	for (size_t i = 0; i < count / 2; i++)
		labels[i] = take_leaving(labels[count - 1 - i], labels[i]);
}

/* Replaces what is in `labels` with those of the stack as it is shown, root first. */
void sites_expand(const struct sites *sites, const struct profile *profile, uint32_t stack,
		  label_list *labels);

/* The label of the code that was running. */
static inline uint32_t sites_leaf(const struct sites *sites, const struct profile *profile,
				  uint32_t stack)
{
	return sites->labels.items[sites->starts[stack_leaf(profile, stack) + 1] - 1];
}

static inline const char *name_or_unknown(const char *name)
{
	return *name ? name : UNKNOWN_NAME;
}

/* A JIT inlines a function at one moment and not at the next, so a language's are not set apart. */
static inline bool inlined_has_own_row(const struct report_options *options, bool has_language)
{
	return !options->join_inlined && !has_language;
}

/* What a sample weighs under --value. */
static inline uint64_t report_weight(const struct report_options *options, uint64_t count,
				     uint64_t weight)
{
	return options->value == VALUE_SAMPLES ? count : weight;
}
