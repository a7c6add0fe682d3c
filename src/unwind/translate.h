#pragma once

#include <elfutils/libdw.h>

#include "unwind_rule.h"

/* Our rule for a row of CFI; RULE_UNSUPPORTED unless it would give exactly the same caller. */
struct unwind_rule translate_row(Dwarf_Frame *row);
