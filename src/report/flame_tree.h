/*
 * The call tree behind every picture: one event's samples after the filters, or those of two events
 * that are compared. Sort keys that describe a task become frames under the root. The tree does not
 * depend on the order of a profile's arrays, so a saved profile gives the same picture.
 */
#pragma once

#include "base/intern.h"
#include "profile/language.h"
#include "report/flame_diff.h"

enum flame_kind {
	FLAME_USER = CODE_USER,
	FLAME_KERNEL = CODE_KERNEL,
	FLAME_JIT = CODE_JIT,
	FLAME_MARKER = CODE_MARKER,
	FLAME_TASK,
	FLAME_ROOT,
	FLAME_LAST = FLAME_ROOT + LANGUAGE_COUNT - 1,
};

/* Each language is a kind. */
#define FLAME_OF_LANGUAGE(language) (FLAME_ROOT + (language))

/* Its strings have no control characters. */
struct flame_function {
	const char *name;
	const char *file; /* "" if unknown, or if dso is no sort key */
	enum flame_kind kind;
};

struct flame_amount {
	uint64_t weight; /* in a comparison, after */
	uint64_t second; /* the number of samples; in a comparison, the weight before */
};

struct flame_node {
	uint32_t function : 31, inlined : 1;
	uint32_t depth;
	struct flame_amount self, total;
};

struct flame_tree {
	/* In preorder from the root, with siblings in the order of their functions. */
	struct flame_node *nodes;
	struct flame_function *functions; /* sorted by name */
	uint32_t node_count, function_count;
	uint32_t depth;		   /* that of the deepest node; the root's is 0 */
	struct flame_amount whole; /* 100%, which filters can leave above the root's total */
	struct intern names;
	uint32_t *sample_nodes; /* by the shown event's samples; 0 for those that are left out */
};

/* `before` is NULL unless two are compared. */
struct flame_tree *flame_tree_new(const struct flame_side *shown, const struct flame_side *before,
				  const struct report_options *options);
struct flame_tree *flame_tree_compare(const struct flame_comparison *comparison,
				      const struct report_options *options);
void flame_tree_free(struct flame_tree *tree);
DEFINE_AUTO_FREE(flame_tree)

/* What a box says, for the caller to free. */
char *flame_short_name(const struct flame_function *function);

static inline double flame_share(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / whole : 0;
}
