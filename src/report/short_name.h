#pragma once

/*
 * A C++ or Rust name without its template arguments, parameters and return type, for the caller to
 * free. Other names stay as they are.
 */
char *short_name(const char *name);
