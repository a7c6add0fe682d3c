/*
 * What pprof has no field for goes into one comment, "#bpfprof VERSION JSON": the notes. Readers
 * must be able to do without them. docs/file-format.md describes the whole format.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "profile/builder.h"

#define SAVED_FORMAT_VERSION 1

#define LOST_PREFIX "[lost: "
#define COUNT_TYPE "samples" /* later events' are TYPE_samples */
#define MAX_SAVED_REASONS 256

json_t *notes_new(const struct profile *profile);
void notes_add_event(json_t *notes, const struct profile_event *event);
void notes_add_mapping(json_t *notes, uint64_t memory_start, const struct profile_mapping *mapping);
/* The caller frees it. */
char *notes_to_comment(const json_t *notes);

/* Leaves *ret NULL if the comment is somebody else's. */
int notes_from_comment(const char *comment, json_t **ret, struct error *err);
/* Fills in the kind, language, size and time, if the notes, which may be NULL, know the mapping. */
void notes_describe_mapping(const json_t *notes, uint64_t memory_start,
			    struct profile_mapping *mapping);
/* Zeroed if the notes, which may be NULL, speak of no slices. */
struct slicing notes_slicing(const json_t *notes);
/* False if another tool has filtered or merged the samples, and left the notes behind. */
bool notes_fit_event(const json_t *notes, uint32_t event, uint64_t reported, uint64_t weight);
/* Gives the builder, which has the file's events, all that the notes say of them. */
void notes_restore(const json_t *notes, uint32_t event_count, const struct stated_period *period,
		   struct profile_builder *builder);
