/* Turns the tally's raw frames into the profile's, each one once. */
#pragma once

#include "binary/kernel_code.h"
#include "profile/builder.h"
#include "recorder/files.h"
#include "recorder/skid.h"
#include "recorder/tally.h"

struct named_frame {
	struct function_place place;
	uint32_t frame; /* in the profile */
	bool is_named;
	bool is_kernel;
	bool is_kernel_entry; /* its caller was interrupted, and made no call */
};

struct namer {
	const struct files *files;
	struct kernel_code *kernel;
	struct tally *tally;
	struct profile_builder *builder;
	bool source_lines;
	VECTOR(struct named_frame) named;
};

void namer_deinit(struct namer *namer);

struct named_frame namer_name(struct namer *namer, uint32_t raw_frame);

/* For a kernel frame that is no return address after all. */
struct named_frame namer_name_interrupted(struct namer *namer, uint32_t raw_frame);

/* Names the frames of the files that are about to be freed. */
void namer_name_retired(struct namer *namer);
