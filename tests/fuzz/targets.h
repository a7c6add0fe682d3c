/* One target for each parser. seeds.py has a function of the same name for each. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FUZZ_TARGETS(X)    \
	X(elf)             \
	X(cfi)             \
	X(dwarf)           \
	X(line_table)      \
	X(line_reply)      \
	X(go_table)        \
	X(demangle)        \
	X(method_name)     \
	X(python_code)     \
	X(v8_heap)         \
	X(java_record)     \
	X(java_memory)     \
	X(perf_map)        \
	X(jitdump)         \
	X(kallsyms)        \
	X(pprof)           \
	X(folded)          \
	X(perf_data)       \
	X(perf_script)     \
	X(config)          \
	X(arguments)       \
	X(event)           \
	X(hit_filter)      \
	X(probed_file)     \
	X(quantity)        \
	X(times)           \
	X(piece_name)      \
	X(activity)        \
	X(time_ranges)     \
	X(process_context) \
	X(thread_context)  \
	X(publisher)       \
	X(cgroup_path)     \
	X(push_headers)    \
	X(push_labels)     \
	X(address)         \
	X(token)           \
	X(metric_label)    \
	X(printable)

/* Returns whether the parser made sense of the input, as it must of every seed. */
typedef bool fuzz_target(const uint8_t *data, size_t size);

#define DECLARE_TARGET(name) fuzz_target fuzz_##name;
FUZZ_TARGETS(DECLARE_TARGET)

/* Exits with the list of targets if there is none of that name. */
fuzz_target *target_named(const char *name);

/* A file in memory, open at its start. */
int file_of(const void *data, size_t size);
/* Up to the first NUL, for the caller to free. */
char *text_of(const uint8_t *data, size_t size);
/* Reads all of it, so that ASan sees a string that is not whole. */
bool has_text(const char *text);
