/* What a summary tells of an event: who ran, which functions, and by which path. */
#pragma once

#include "report/selection.h"

struct busy_command {
	const char *comm;
	uint64_t weight;
	uint32_t processes;
	int32_t pid; /* of one of them */
};

struct hot_function {
	struct report_site site;
	const char *caller; /* the one that most of its self time is under; NULL for a root */
	uint64_t self, under_caller;
};

struct path_step {
	const char *symbol;
	uint64_t weight;
};

/* Strings are the profile's. The lists start with the heaviest, and the path with its root. */
struct hot_spots {
	uint64_t weight, whole, in_kernel;
	VECTOR(struct busy_command) commands;
	VECTOR(struct hot_function) functions;
	VECTOR(struct path_step) path;
};

/* Of the samples that pass the filters. */
void hot_spots_find(struct hot_spots *spots, const struct profile *profile,
		    const struct profile_event *event, const struct report_options *options);
void hot_spots_deinit(struct hot_spots *spots);
