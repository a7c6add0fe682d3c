/* The profile of the last run on a terminal, in the cache folder of the user who typed it. */
#pragma once

#include "profile/profile.h"

/* For the caller to free. NULL if the user has no home. */
char *last_profile_path(void);

/* With that user's rights, and for that user alone. A failure only gets a note. */
void last_profile_save(const struct profile *profile);
