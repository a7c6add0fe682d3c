/* Choosing the function to annotate. */
#pragma once

#include "report/selection.h"

/* A function of its own in one file, with all that was inlined into it. */
struct subject {
	const struct profile_mapping *mapping;
	const struct profile_function *function;
	/* Such a function has lines and no instructions. Its frames may be in several mappings. */
	bool is_managed;
	const char *path; /* the mapping's; of a managed function, its source file */
	uint64_t self, total;
	VECTOR(uint32_t) frames; /* those that are in the samples */
};

struct subjects {
	VECTOR(struct subject) all;
	VECTOR(const struct subject *) chosen;
};

#define auto_subjects __attribute__((cleanup(subjects_deinit)))
void subjects_deinit(struct subjects *subjects);

/* The subject's own line in one of its frames. */
const struct profile_line *subject_line(const struct profile *profile,
					const struct subject *subject, uint32_t frame);
/* What tells its frames apart: their addresses, or a managed function's lines. */
uint64_t subject_position(const struct profile *profile, const struct subject *subject,
			  uint32_t frame);

/* Chooses more than one only if no name or path could tell them apart. */
int subjects_choose(struct subjects *subjects, const struct profile *profile,
		    const struct selection *selection, const char *symbol, struct error *err);
