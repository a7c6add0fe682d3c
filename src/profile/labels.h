/* Looking up a sample's labels. Any key may occur; these are the ones that bpfprof records. */
#pragma once

#include "profile/profile.h"

#define LABEL_PID "pid"
#define LABEL_TID "tid"
#define LABEL_CPU "cpu"
#define LABEL_COMM "comm"
#define LABEL_CGROUP "cgroup"
#define LABEL_UNIT "unit"	    /* of systemd */
#define LABEL_CONTAINER "container" /* its id */

#define LABEL_CMDLINE "cmdline"
#define LABEL_THREAD "thread" /* a runtime's own name for it */
#define LABEL_TASK "task"     /* asyncio's */
#define LABEL_GIL "gil"
#define LABEL_WAIT "wait"
#define LABEL_LOCK "lock"
#define LABEL_DATA "data"
#define LABEL_LATENCY "latency"
/* Only until a profile is finished. */
#define LABEL_LOCK_PLACE "lock.place"
#define LABEL_SITE "alloc.site"
#define LABEL_RUN "run" /* see profile/runs.h */
#define LABEL_SERVICE "service"
#define LABEL_TRACE_ID "trace_id"
#define LABEL_SPAN_ID "span_id"
#define LABEL_CUT "labels" /* TRUNCATED_NAME, if a sample had more than there was room for */
#define LABEL_TIME "time"  /* only in a profile that is split by time (profile/time_view.h) */
/* Only in files. */
#define LOST_LABEL "lost"
#define EMPTY_LABEL "empty_in_event"

/* The unit of numbers that only identify something. */
#define LABEL_ID_UNIT "id"
/* Such numbers are shown in hexadecimal. */
#define LABEL_ADDRESS_UNIT "address"

/* The value in place of those that there was no room for. */
#define OTHER_VALUE_NAME "[other]"
/* What is shown for a sample without the label. */
#define NO_VALUE_NAME "[none]"

#define LABEL_DIGITS 24

/* Whether the key is one of those that say who ran, and where. */
bool is_task_label(const char *key);
/* Whether bpfprof gives the key a meaning. */
bool is_reserved_label(const char *key);

struct value_share {
	uintptr_t key; /* anything that tells keys apart */
	uint32_t id;
	float share;
};

/*
 * Sets `is_rare`, by id, for all but the `most` heaviest values of each key. Returns how many
 * values the key with the most has.
 */
size_t find_rare_values(struct value_share *values, size_t count, size_t most, bool *is_rare);

static inline const struct profile_label *label_at(const struct profile *profile, uint32_t set,
						   uint32_t index)
{
	return &profile->labels[profile->label_sets[set].labels[index]];
}

/* "" if the set has no text under the key. Of several values these two give the last. */
const char *label_text(const struct profile *profile, uint32_t set, const char *key);
/* TASK_UNKNOWN if the set has no number under the key that could be a pid or a CPU. */
int32_t label_id(const struct profile *profile, uint32_t set, const char *key);

/* A text, or a number as it is written into `digits`. */
const char *label_shown(const struct profile_label *label, char digits[LABEL_DIGITS]);
/* The same for the set's last value under the key, or else NO_VALUE_NAME. */
const char *label_value(const struct profile *profile, uint32_t set, const char *key,
			char digits[LABEL_DIGITS]);

/* The samples in which some value has become OTHER_VALUE_NAME. */
uint64_t samples_with_other_values(const struct profile *profile,
				   const struct profile_event *event);

/* Whether any sample has a text under the key; unless `text` is NULL, that one. */
bool profile_has_label(const struct profile *profile, const char *key, const char *text);
