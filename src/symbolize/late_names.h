/* Naming what a profile left unnamed, from files that have turned up since. */
#pragma once

#include "symbol/search.h"

/* Does nothing unless the search has places to look in, or DEBUGINFOD_URLS names a server. */
void profile_name_late(struct profile *profile, struct symbol_search *search);
