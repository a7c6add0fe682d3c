/* Turns the frames of one segment into those of a profile, each one once. */
#pragma once

#include "collect/segment.h"
#include "kernel/kernel_code.h"
#include "profile/builder.h"
#include "symbol/binary.h"
#include "symbol/demangle.h"
#include "symbolize/skid.h"

struct named_frame {
	struct function_place place;
	uint32_t frame; /* in the profile */
	bool is_named : 1;
	bool is_kernel : 1;
	bool is_interpreted : 1;
	uint8_t entry_code : 3; /* a set of enum entry_code */
	bool is_scheduler : 1;
};

typedef VECTOR(struct named_frame) named_frame_list;

struct frame_names {
	struct kernel_code *kernel;
	struct profile_builder *builder;
	bool source_lines;

	named_frame_list of_closed_files;
	struct segment *segment;
	named_frame_list named;		   /* of the segment's frames */
	VECTOR(struct profile_line) lines; /* of the frame being named */
	struct demangler demangler;	   /* for code that is in no file */
	bool noted_hurry;
};

/* Leaves the builder alone. */
void frame_names_deinit(struct frame_names *names);

/* For the segment that is still open. Nothing is downloaded, nor waited for past `hurry_ns`. */
void frame_names_add_closed(struct frame_names *names, const struct closed_files *closed,
			    uint64_t hurry_ns);

/* Names the frames in files, which reads debug information and may download it. */
void frame_names_add_segment(struct frame_names *names, struct segment *segment,
			     struct debuginfod *debuginfod);

/* After that, any frame of the segment. */
struct named_frame frame_names_get(struct frame_names *names, uint32_t frame);
