/* What the collector hands to the symbolizer. */
#pragma once

#include <stdatomic.h>

#include "collect/aggregate.h"
#include "elf/shelved_file.h"
#include "event/counters.h"
#include "profile/profile.h"
#include "runtime/runtime.h"
#include "unwind/cfi.h"

/* The collector makes one and never changes it. Whoever gets it back as closed frees it. */
struct code_file {
	uint32_t number;
	char *path;
	struct object_file *object; /* NULL if it could not be opened */
	struct cfi *cfi;	    /* NULL too if no event uses unwind data */
	/* In place of those two, if there were no descriptors to spare. */
	struct shelved_file *shelved;

	/* The symbolizer's. */
	struct binary *binary;
	atomic_size_t binary_bytes;
};

typedef VECTOR(struct code_file *) code_file_list;

/* Its binary must have been freed. */
void code_file_free(struct code_file *file);

/* A shelved file, opened for the caller alone. It borrows the path. */
struct code_file code_file_unshelve(const struct code_file *file);
void code_file_close(struct code_file *unshelved);

/* In a list that is sorted by number. NULL if there is none. */
struct code_file *code_file_find(const code_file_list *files, uint32_t number);
void code_files_sort(code_file_list *files);

/* Files that no later sample is in, and the open segment's frames in them. */
struct closed_files {
	code_file_list files;	 /* sorted */
	VECTOR(uint64_t) frames; /* they have become the next of the kind FRAME_OF_CLOSED_FILE */
};

/* The samples of one span of time, unnamed. */
struct segment {
	struct aggregate aggregate;
	code_file_list files; /* sorted; they are not closed before this is named */
	struct runtime_codes *codes;
	uint64_t kernel_mark;
	bool is_last;

	uint64_t start_time_ns, duration_ns;
	struct profile_cpu_time cpu_time;
	struct counter_reading readings[MAX_EVENTS];
};

void segment_free(struct segment *segment);
DEFINE_AUTO_FREE(segment)

/* Who is told of files. The calls must not wait, and their order matters. */
struct file_listener {
	void (*opened)(void *context, struct code_file *file);
	/* Takes the members of `closed`. */
	void (*closed)(void *context, struct closed_files *closed);
	/* How many files it has been given as closed, and not yet freed. */
	size_t (*backlog)(void *context);
	void *context;
};
