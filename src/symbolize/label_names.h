/* The labels that take names to finish: what lies at an address, and what a futex stands for. */
#pragma once

#include "symbolize/frame_names.h"

/* Gives the segment's sums new label sets. Its stacks must still be of its own frames. */
void name_labels(struct frame_names *names);
