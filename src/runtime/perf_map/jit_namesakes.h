/*
 * Processes in different pid namespaces may have one number and one /tmp, as a container has before
 * and after a restart. They then have one perf map, and nothing in it says who wrote a line.
 */
#pragma once

#include "runtime/perf_map/jit_process.h"

/* Any thread may call these. They do nothing for a process in our own pid namespace. */

/* For one that has just been inspected. `is_jit`: it runs anonymous code. */
void jit_namesakes_add(const struct jit_process *process, bool is_jit);
/* Adds the namesakes that are running, sampled or not. It looks at every process. */
void jit_namesakes_search(const struct jit_process *process);

/* Whether a namesake that uses the file is running beside it. */
bool jit_has_rival(const struct jit_process *process, const struct jit_file *file);
/* Whether a namesake that came after it may have written to the file. */
bool jit_has_successor(const struct jit_process *process, const struct jit_file *file,
		       const struct stat *status);
