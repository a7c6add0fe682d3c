/* Turns the tally's raw frames into the profile's, each one once. */
#pragma once

#include "collect/aggregate.h"
#include "collect/files.h"
#include "kernel/kernel_code.h"
#include "profile/builder.h"
#include "runtime/jit.h"
#include "symbol/demangle.h"
#include "symbolize/skid.h"

struct named_frame {
	struct function_place place;
	uint32_t frame; /* in the profile */
	bool is_named;
	bool is_kernel;
	bool is_interpreted;
	bool is_kernel_entry; /* its caller was interrupted, and made no call */
};

struct namer {
	const struct files *files;
	struct kernel_code *kernel;
	const struct jit *jit;
	struct tally *tally;
	struct profile_builder *builder;
	bool source_lines;

	VECTOR(struct named_frame) named;
	VECTOR(struct profile_line) lines; /* of the frame being named */
	struct demangler demangler;	   /* for code that is in no file */
	struct debuginfod debuginfod;
	bool noted_hurry;
};

void namer_deinit(struct namer *namer);

/*
 * The first frame of a file has all the files' frames in the tally named, a file at a time. That
 * reads debug information and may download it, so it is not for a drain.
 */
struct named_frame namer_name(struct namer *namer, uint32_t raw_frame);

/* For a kernel frame that is no return address after all. */
struct named_frame namer_name_interrupted(struct namer *namer, uint32_t raw_frame);

/* Names the frames of the files that are about to be freed, quickly enough for a drain. */
void namer_name_retired(struct namer *namer);
