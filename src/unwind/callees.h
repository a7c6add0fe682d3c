/*
 * Hand-written x86-64 code keeps its CFA in any register while it calls routines of its own. A walk
 * follows only SP, FP and BX, so it may use another where the callee is seen to leave it alone.
 */
#pragma once

#include "unwind/chunk.h"

/*
 * The registers that the routine at the offset or its callees may change: all, if they cannot be
 * followed. Each instruction takes one from the budget.
 */
uint16_t callee_writes(int fd, uint64_t offset, int64_t *budget);

/* The registers that the rule needs, and a walk does not follow. */
uint16_t unfollowed_registers(const struct unwind_rule *rule);

/* Sets RULE_REGISTERS_SURVIVE at the calls for which it holds. */
void mark_surviving_registers(struct chunk *chunk, int fd);
