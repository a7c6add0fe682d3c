/*
 * The activity of any piece. A digest has it ready. For the others it is worked out and remembered,
 * since the page asks for the newest windows again and again. One thread at a time may use this.
 */
#pragma once

#include "digest/activity.h"

struct activities *activities_new(void);
void activities_free(struct activities *activities);

/* Forgets all but these. */
void activities_keep(struct activities *activities, const piece_list *pieces);

/* Whether activities_get() would be quick. */
bool activities_have(const struct activities *activities, const struct piece *piece);
/* Fails as store_read() does. */
int activities_get(struct activities *activities, const struct store *store,
		   const struct piece *piece, Digest__Activity **ret, struct error *err);
