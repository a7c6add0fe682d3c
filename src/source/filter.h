/* From the text of --filter and /weight=/ to the tests that BPF runs. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/vector.h"
#include "probe_sites.h"

struct field {
	char name[64];
	struct operand operand;
	bool may_point_to_text; /* in the program's memory */
};

/* What an event's hits can be asked. */
struct fields {
	VECTOR(struct field) list;
	uint32_t used_arguments; /* a bit for each that has been asked */
};

#define auto_fields __attribute__((cleanup(vector_cleanup)))

/* From a tracepoint's `format` file. */
void fields_add_format(struct fields *fields, FILE *format, bool is_syscall);
/* arg1 and so on. */
void fields_add_arguments(struct fields *fields, unsigned int count, bool of_program);
/* comm, cpu and common_pid, where no other field has the name. */
void fields_add_common(struct fields *fields);

int filter_compile(const char *text, struct fields *fields, struct hit_rules *rules,
		   struct error *err);
int weight_compile(const char *text, struct fields *fields, struct hit_rules *rules,
		   struct error *err);
