/* How far pushing has come. It is kept in the store, for the next daemon. */
#pragma once

#include "store/store.h"

#define POSITION_FILE "pushed"

/* Of what is to be sent next. */
struct position {
	uint64_t window;
	uint64_t event, entry; /* indexes into the window, as reshape_for_push() makes it */
	uint64_t part;	       /* how many requests this event has had */
};

/* Returns a descriptor. Without an earlier position, it starts after `newest_window`. */
int position_open(const struct store *store, uint64_t newest_window, struct position *ret,
		  struct error *err);
/* Overwrites one sector in place: that is atomic, and works on a full disk. It does not sync. */
int position_save(int fd, const struct position *position);
