#pragma once

/*
 * A C++ or Rust name as people write it, without parameters or hashes, as perf shows it. NULL if
 * the name is not mangled, or is too long or too deep to demangle safely. The caller frees it.
 */
char *demangle(const char *raw_name);
