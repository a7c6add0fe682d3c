#pragma once

#include "collect/sample_labels.h"

/* Gives a thread of a JVM its whole name. */
void jvm_decode_thread(struct label_draft *draft, const struct sent_label *label);
