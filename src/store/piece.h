/*
 * One file of the store. Windows are numbered in the order of their writing, and a piece holds a
 * run of them with no gap in time. Its name says all that is in this struct but the size, so there
 * is no index to keep in step with the files.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

enum tier {
	TIER_WINDOW,
	TIER_MINUTE,
	TIER_TEN_MINUTES,
	TIER_HOUR, /* a sum that lies beside the pieces it was made of; the others replace them */
};

/* In nanoseconds since the Unix epoch, from `start_ns` to just before `end_ns`. */
struct span {
	uint64_t start_ns, end_ns;
};

#define ALL_TIME ((struct span){ 0, INT64_MAX })

struct piece {
	enum tier tier;
	uint64_t first, last;		/* the numbers of its windows, from 1 */
	struct span span;		/* whole milliseconds */
	uint64_t samples, lost, weight; /* of the first event */
	bool damaged;
	bool is_digest; /* see store/digests.h */
	bool newer;	/* in a format that we cannot read; only reading the file tells */
	uint64_t bytes; /* on the disk; 0 unless the listing was asked for sizes */
};

typedef VECTOR(struct piece) piece_list;

struct piece_name {
	char text[192];
};

struct piece_name piece_name(const struct piece *piece);
/* False unless piece_name() could have made the name. */
bool piece_parse_name(const char *name, struct piece *piece);

/* Whether it holds all the windows of `inner`. */
static inline bool piece_holds(const struct piece *outer, const struct piece *inner)
{
	return outer->first <= inner->first && inner->last <= outer->last;
}

/* Oldest first, and a piece comes before those that it holds. */
void pieces_sort(piece_list *pieces);
uint64_t pieces_bytes(const piece_list *pieces);
/* From the earliest start to the latest end. */
struct span pieces_extent(const piece_list *pieces);
