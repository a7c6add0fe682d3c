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

/* The unit of numbers that only identify something. */
#define LABEL_ID_UNIT "id"

static inline const struct profile_label *label_at(const struct profile *profile, uint32_t set,
						   uint32_t index)
{
	return &profile->labels[profile->label_sets[set].labels[index]];
}

/* "" if the set has no text under the key. Of several values these two give the last. */
const char *label_text(const struct profile *profile, uint32_t set, const char *key);
/* TASK_UNKNOWN if the set has no number under the key that could be a pid or a CPU. */
int32_t label_id(const struct profile *profile, uint32_t set, const char *key);

/* Whether any sample has a text under the key; unless `text` is NULL, that one. */
bool profile_has_label(const struct profile *profile, const char *key, const char *text);
