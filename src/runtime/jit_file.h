/* The old place of this header. */
#pragma once

#include "runtime/perf_map/jit_file.h"

#define jit_span time_span
