/* The labels that CPython's walker sends. */
#pragma once

#include "collect/sample_labels.h"

void python_decode_gil(struct label_draft *draft, const struct sent_label *label);
/* A number stands for the main thread. */
void python_decode_thread(struct label_draft *draft, const struct sent_label *label);
/* A number is that of a task without a name. */
void python_decode_task(struct label_draft *draft, const struct sent_label *label);
