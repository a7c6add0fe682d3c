/* A pprof file's strings and code, checked and handed to a builder. */
#pragma once

#include <errno.h>
#include <jansson.h>

#include "base/error.h"
#include "base/intern.h"
#include "pprof.pb-c.h"
#include "profile/builder.h"

#define refuse_corrupt(err, what, ...) \
	error_set(err, EBADMSG, "it is corrupt (" what "): copy or record it again", ##__VA_ARGS__)

/* Finds an item's position by its id. Most files number them 1, 2, 3, which needs no hashing. */
struct id_table {
	struct intern ids;
	bool in_order;
	uint32_t *built; /* by position: 1 + the builder's index, or 0 */
};

struct pprof_tables {
	const Pprof__Profile *file;
	struct profile_builder *builder;
	const json_t *notes; /* or NULL */
	/* Many short references to one long string must not cost much more than the file's size. */
	int64_t text_budget;
	struct id_table mappings, functions, locations;
};

/* Call this once the first four members are set. */
int pprof_tables_read(struct pprof_tables *tables, struct error *err);
void pprof_tables_deinit(struct pprof_tables *tables);

int pprof_string(struct pprof_tables *tables, int64_t index, const char **ret, struct error *err);

/* Fills `frames` with the builder's frames for the sample's locations. */
int pprof_stack(struct pprof_tables *tables, const Pprof__Sample *sample, uint32_t *frames,
		struct error *err);
