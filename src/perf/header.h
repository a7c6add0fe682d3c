/* What a perf.data file says of its events, its machine and its binaries. */
#pragma once

#include <linux/perf_event.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/intern.h"
#include "elf/elf_file.h"

#define PERF_MAGIC "PERFILE2"
#define PIPE_HEADER_BYTES 16

#define refuse_perf_data(err, what)                                            \
	error_set(err, EBADMSG,                                                \
		  "it is a perf.data file that is cut short or corrupt (" what \
		  "): copy or record it again")

struct perf_event {
	struct perf_event_attr attr;
	char *name; /* or NULL */
};

struct build_id {
	char text[BUILD_ID_TEXT_SIZE];
};

/* A zeroed one is empty. */
struct perf_header {
	VECTOR(struct perf_event) events;
	struct intern ids;
	VECTOR(uint32_t) event_of_id;
	struct intern paths;
	VECTOR(struct build_id) build_ids; /* of `paths` */
	char *release, *machine;	   /* as uname says, or NULL */
	bool has_wall_clock;
	uint64_t wall_less_clock_ns;
	uint64_t data_offset, data_size;
};

void perf_header_deinit(struct perf_header *header);

/* For a file that is not in pipe mode. A `data_size` of 0 means that perf never finished it. */
int perf_header_read(struct perf_header *header, int fd, struct error *err);
/* In pipe mode the same comes as records. Others are passed over. */
int perf_header_add_record(struct perf_header *header, struct perf_event_header record,
			   struct cursor body, struct error *err);

/* The event's index, or -1. */
int perf_header_event_of(const struct perf_header *header, uint64_t id);
/* "" if there is none. */
const char *perf_header_build_id(const struct perf_header *header, const char *path);

struct build_id build_id_from(struct cursor bytes, size_t size);
/* Up to a NUL or the end, for the caller to free. */
char *perf_string(struct cursor bytes);
