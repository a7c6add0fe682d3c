/* The old place of this header. */
#pragma once

#include "runtime/perf_map/jit_parse.h"
