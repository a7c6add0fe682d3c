/* The labels that OpenTelemetry's contexts stand for. The process's comes first in a record. */
#pragma once

#include "collect/sample_labels.h"

void decode_process_context(struct label_draft *draft, const struct sent_label *label);
void decode_thread_context(struct label_draft *draft, const struct sent_label *label);
