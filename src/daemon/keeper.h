/* The thread that tidies the store, so that no merge holds up a window. */
#pragma once

#include "store/writer.h"

struct keeper;

struct keeper *keeper_new(struct store_writer *writer, uint64_t retain_ns);
/* Abandons a merge that is under way. */
void keeper_free(struct keeper *keeper);

int keeper_start(struct keeper *keeper, struct error *err);

/* Time comes from the windows, so the keeper never sees a step before the store knows of it. */
void keeper_tell_time(struct keeper *keeper, uint64_t now_ns);
uint64_t keeper_failures(const struct keeper *keeper);
