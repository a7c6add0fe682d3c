/* A function's instructions in order: all of them from its file, or the sampled ones without. */
#pragma once

#include <sys/types.h>

#include "annotate/subject.h"

struct instruction {
	uint64_t position; /* as in a frame */
	uint64_t address;  /* as the file was linked, if it is known */
	uint32_t size;
	char *text;	     /* NULL without the file */
	const char *inlined; /* the innermost function, if it is not the subject */
	const char *file;    /* "" if unknown */
	uint32_t line;
	const char *own_file; /* the subject's own: where it calls anything that is inlined */
	uint32_t own_line;
	bool starts_symbol;
};

struct listing {
	VECTOR(struct instruction) instructions;
	struct binary *binary; /* NULL if they come from the profile */
};

#define auto_listing __attribute__((cleanup(listing_deinit)))
void listing_deinit(struct listing *listing);

/* Notes on stderr why, if the file cannot be used. */
void listing_read(struct listing *listing, const struct profile *profile,
		  const struct subject *subject, const struct report_options *options);

/* The instruction that holds the position, or NULL. */
const struct instruction *listing_find(const struct listing *listing, uint64_t position);
