/* A profile as it looks with some frames taken out, and their time given to their callers. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Markers, for stacks that have none of the frames that are shown. */
#define NATIVE_CODE_NAME "[native code]"
#define MANAGED_CODE_NAME "[managed code]"
#define SYSTEM_CODE_NAME "[system code]"
#define HIDDEN_NAME "[hidden]"

struct report_options;

enum frame_choice {
	FRAMES_ALL,
	FRAMES_MANAGED,
	FRAMES_NATIVE,
	FRAMES_APP,
};

int frame_choice_parse(const char *text, enum frame_choice *choice, struct error *err);

/* Whether it is code that a runtime interprets or compiles. */
bool frame_is_managed(const struct profile *profile, const struct profile_frame *frame);

/* A zeroed one is empty. */
struct frame_view {
	struct profile profile; /* shares all but these with the original */
	struct profile_event *events;
	struct profile_sample *samples;
	struct profile_mapping *mappings;
	struct profile_function *functions;
	struct profile_frame *frames;
	struct profile_line *lines;
	struct tree_node *nodes;
	struct profile_line marker_line;
};

#define auto_frame_view __attribute__((cleanup(frame_view_deinit)))
void frame_view_deinit(struct frame_view *view);

/* The result is the profile itself, or lasts as long as both do and the view is not moved. */
const struct profile *frame_view_of(struct frame_view *view, const struct profile *profile,
				    const struct report_options *options);
