/* What a builder holds: builder.c fills it, and builder_finish.c turns it into a profile. */
#pragma once

#include "base/intern.h"
#include "profile/builder.h"

/* Strings move while the builder grows, so keys hold their ids until the end. */
struct mapping_key {
	uint32_t path, build_id;
	uint32_t kind, language;
	uint64_t size, mtime_ns;
};

struct function_key {
	uint32_t name, raw_name, file, start_line;
};

/* The frame's lines follow it, so it is only aligned for them. */
struct frame_key {
	uint32_t address_low, address_high, mapping;
};

#define NO_TEXT UINT32_MAX

struct label_key {
	int64_t number;
	uint32_t key, text, unit, padding;
};

struct reason_draft {
	uint32_t reason;
	uint64_t count;
};

typedef VECTOR(struct reason_draft) reason_list;

struct event_draft {
	struct profile_event_info info;
	uint32_t name, requested, unit, attributes, pmu, base, label;
	/* An open-addressed index of `samples`, whose own keys it uses: 1 + an index, or 0. */
	uint32_t *sample_slots;
	size_t slot_count;
	VECTOR(struct profile_sample) samples;
	slice_list slices;
	size_t compacted_slices; /* how many there were when repeats were last added up */
	reason_list losses, walk_ends;
};

struct profile_builder {
	uint64_t start_time_ns, duration_ns;
	struct profile_cpu_time cpu_time;
	struct slicing slicing;
	struct intern strings, mappings, functions, frames, labels, label_sets;
	VECTOR(struct code_segment) segments; /* of `mappings` */
	struct prefix_tree stacks;
	VECTOR(struct event_draft) events;
	VECTOR(uint32_t) scratch;
};
