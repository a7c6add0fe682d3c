/*
 * Builds a profile. Everything is copied, and equal things get one index. Strings may be NULL for
 * "unknown" and may hold any bytes: this is where they are made valid UTF-8.
 */
#pragma once

#include "profile/profile.h"

struct profile_builder *profile_builder_new(void);
void profile_builder_free(struct profile_builder *builder);
DEFINE_AUTO_FREE(profile_builder)

void profile_builder_set_time(struct profile_builder *builder, uint64_t start_time_ns,
			      uint64_t duration_ns);
void profile_builder_set_cpu_time(struct profile_builder *builder,
				  struct profile_cpu_time cpu_time);

uint32_t profile_builder_mapping(struct profile_builder *builder,
				 const struct profile_mapping *mapping);
uint32_t profile_builder_function(struct profile_builder *builder,
				  const struct profile_function *function);
uint32_t profile_builder_frame(struct profile_builder *builder, const struct profile_frame *frame);
/* A frame without source lines. If `name` is NULL, it is named by its place. */
uint32_t profile_builder_plain_frame(struct profile_builder *builder,
				     const struct profile_mapping *mapping, uint64_t address,
				     const char *name);
/* A frame of the kind CODE_MARKER. */
uint32_t profile_builder_marker(struct profile_builder *builder, const char *name);

/* The stack of `parent`, which is NO_NODE for a root, with one more callee. */
uint32_t profile_builder_node(struct profile_builder *builder, uint32_t parent, uint32_t frame);
/* The node of a whole stack. */
uint32_t profile_builder_stack(struct profile_builder *builder, const uint32_t *leaf_first,
			       uint32_t depth);
/*
 * Takes the tree's nodes without a copy, and leaves it empty. The builder must have none yet, and
 * may get more later. Every value must be one of the builder's frames by the time that it finishes,
 * even that of an unused node, and every parent must come before its children. Nodes may repeat.
 */
void profile_builder_adopt_stacks(struct profile_builder *builder, struct prefix_tree *tree);

/*
 * Returns a label set. Labels come in any order, and those with an empty text are left out. A
 * cgroup brings the unit and the container that its path names, unless they are given.
 */
uint32_t profile_builder_labels(struct profile_builder *builder, const struct profile_label *labels,
				size_t count);

/* Who ran, and where. TASK_UNKNOWN and NULL give no label. */
struct profile_task {
	int32_t pid, tid, cpu;
	const char *comm, *cgroup, *unit, *container;
};

/* Short for profile_builder_labels() with the well-known keys. */
uint32_t profile_builder_task(struct profile_builder *builder, const struct profile_task *task);

/* Always adds an event, even one with the name of another. */
uint32_t profile_builder_event(struct profile_builder *builder,
			       const struct profile_event_info *info);
/* Replaces what was said of an event, and keeps its samples. */
void profile_builder_update_event(struct profile_builder *builder, uint32_t event,
				  const struct profile_event_info *info);

/* Takes back its samples, with their slices and the ends of their walks. */
void profile_builder_forget_samples(struct profile_builder *builder, uint32_t event);

/* These add to what the event already has under the same key. This returns the sample's index. */
uint32_t profile_builder_add_sample(struct profile_builder *builder, uint32_t event,
				    const struct profile_sample *sample);
void profile_builder_add_loss(struct profile_builder *builder, uint32_t event, const char *reason,
			      uint64_t count);
void profile_builder_add_walk_end(struct profile_builder *builder, uint32_t event,
				  const char *reason, uint64_t count);

/* With a quantum of 0 the profile gets no slices, whatever has been added. */
void profile_builder_set_slicing(struct profile_builder *builder, struct slicing slicing);
struct slicing profile_builder_slicing(const struct profile_builder *builder);
/* Says when a part of a sample was taken. Slices may come in any order, and may repeat. */
void profile_builder_add_slice(struct profile_builder *builder, uint32_t event,
			       struct profile_slice slice);
/* To change them in place. */
slice_list *profile_builder_slices(struct profile_builder *builder, uint32_t event);
/* Coarsens old slices until they take no more than this, or there are few for a sample. */
void profile_builder_coarsen(struct profile_builder *builder, size_t slice_bytes);

/* Roughly the memory that it uses. */
size_t profile_builder_bytes(const struct profile_builder *builder);

/* Consumes the builder. */
struct profile *profile_builder_finish(struct profile_builder *builder);
