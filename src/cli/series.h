/* `bpfprof report --series`. */
#pragma once

#include "cli/settings.h"
#include "report/output.h"

int series_report(struct settings *settings, struct outputs *outputs, struct error *err);
