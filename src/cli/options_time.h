/* The options that choose among a profile's slices of time. */
#pragma once

#include "cli/options.h"

extern const struct option_group time_option_group, diff_time_option_group;

/* Before sampling starts: whether the run will record what its outputs need. */
int time_options_check_recording(const struct settings *settings, struct error *err);
