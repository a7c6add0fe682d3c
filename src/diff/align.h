/* Gives the same name to what two builds or runs spell differently. */
#pragma once

#include "base/vector.h"
#include "profile/profile.h"

enum diff_side {
	BEFORE,
	AFTER,
	SIDE_COUNT
};

struct alignment {
	/* The originals under other names. They borrow the rest, so the originals must outlive
	 * them. */
	struct profile profiles[SIDE_COUNT];
	/* If the main program was renamed, its two names. Both profiles now use the second.
	 */
	const char *programs[SIDE_COUNT];
	VECTOR(void *) memory;
};

void alignment_init(struct alignment *alignment, const struct profile *before,
		    const struct profile *after);
void alignment_deinit(struct alignment *alignment);
