/* From the walker's records to names and lines. */
#pragma once

#include "runtime/ops.h"

extern const struct naming_ops v8_naming;
