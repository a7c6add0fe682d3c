/* The old entry points for interpreters, over runtime.h. */
#pragma once

#include "runtime/copied_code.h"

#define INTERPRETER_PYTHON_3_11 RUNTIME_PYTHON
#define interpreter_code_text copied_code_text
#define interpreter_code_line copied_code_line

static inline struct runtime_binding interpreter_detect(int fd, const char *path)
{
	struct runtime_tables tables;
	auto_free(runtimes) struct runtimes *runtimes = runtimes_new(&tables);
	struct runtime_binding found;

	runtimes_detect(runtimes, fd, path, &found);

	auto_free(runtime_codes) struct runtime_codes *codes = runtimes_end_segment(runtimes);

	runtime_codes_resolve(codes);
	return found;
}
