/* What the recorder yields between two cuts: a window, or a part of one. Threads share it. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/vector.h"
#include "profile/profile.h"

struct cut {
	struct profile *profile;
	atomic_uint holders;
};

typedef VECTOR(struct cut *) cut_list;

/* Takes the profile. */
struct cut *cut_new(struct profile *profile);
struct cut *cut_hold(struct cut *cut);
/* The last holder frees it. */
void cut_free(struct cut *cut);
DEFINE_AUTO_FREE(cut)

/* Lets go of each, and leaves the list empty. */
void cuts_clear(cut_list *cuts);
/* Replaces the cuts, of which there is at least one, with their sum. */
int cuts_join(cut_list *cuts, struct error *err);
/* A profile of the caller's own. */
int cuts_add_up(const cut_list *cuts, struct profile **ret, struct error *err);

/* Roughly the memory that it takes. */
size_t cut_bytes(const struct cut *cut);
/* Over all events, reported or lost. */
uint64_t cut_samples(const struct cut *cut);
