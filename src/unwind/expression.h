/* Where a frame's CFA and its caller's registers are, and the DWARF expressions that we follow. */
#pragma once

#include "base/cursor.h"
#include "unwind_rule.h"

enum place_kind {
	PLACE_UNCHANGED,
	PLACE_FROM_CFA,
	PLACE_UNDEFINED,
	PLACE_IS_CFA,
	PLACE_FROM_FP,
	PLACE_REGISTER,
	PLACE_OTHER,
};

struct register_place {
	int16_t kind; /* enum place_kind */
	int16_t slot; /* in words, or a register's number */
};

static inline struct register_place place_in_memory(enum place_kind kind, int64_t offset)
{
	int64_t slot = offset / 8;

	if (offset % 8 || slot != (int16_t)slot || (kind == PLACE_FROM_CFA && !slot))
		return (struct register_place){ PLACE_OTHER, 0 };
	return (struct register_place){ kind, (int16_t)slot };
}

/* The fields of a rule that give the CFA; RULE_UNSUPPORTED unless they would give the same. */
struct unwind_rule expression_to_cfa(struct cursor expression);
/* For an expression that gives the address at which a register is saved. */
struct register_place expression_to_place(struct cursor expression);
