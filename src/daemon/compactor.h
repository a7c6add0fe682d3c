/* The thread that tidies the store, so that no merge holds up a window. */
#pragma once

#include "store/writer.h"

struct compactor;

struct compactor *compactor_new(struct history_writer *writer, uint64_t retain_ns);
/* Abandons a merge that is under way. */
void compactor_free(struct compactor *compactor);

int compactor_start(struct compactor *compactor, struct error *err);

/* Time comes from the windows, so the compactor never sees a step before the store knows of it. */
void compactor_tell_time(struct compactor *compactor, uint64_t now_ns);
uint64_t compactor_failures(const struct compactor *compactor);
