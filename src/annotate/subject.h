/* Choosing the function to annotate. */
#pragma once

#include "report/selection.h"

/* A function of its own in one file, with all that was inlined into it. */
struct subject {
	const struct profile_mapping *mapping;
	const struct profile_function *function;
	uint64_t self, total;
	VECTOR(uint32_t) frames; /* those that are in the samples */
};

struct subjects {
	VECTOR(struct subject) all;
	VECTOR(const struct subject *) chosen;
};

#define auto_subjects __attribute__((cleanup(subjects_deinit)))
void subjects_deinit(struct subjects *subjects);

/* An interpreted function has lines and no instructions: its mapping is its source file. */
bool subject_is_interpreted(const struct subject *subject);

/* Chooses more than one only if no name or path could tell them apart. */
int subjects_choose(struct subjects *subjects, const struct profile *profile,
		    const struct selection *selection, const char *symbol, struct error *err);
