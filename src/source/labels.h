/* What the labels of waits and addresses become as they are collected. */
#pragma once

#include "collect/sample_labels.h"
#include "wait_kinds.h"

/* The unit of a label that holds an enum data_place or a file's word, and is still to be named. */
#define PLACE_UNIT "place"

extern const char *const wait_names[WAIT_KINDS];

void decode_wait(struct label_draft *draft, const struct sent_label *label);
void decode_data(struct label_draft *draft, const struct sent_label *label);
void decode_lock_place(struct label_draft *draft, const struct sent_label *label);
