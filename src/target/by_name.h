/* Units and containers, as the names of their cgroups, which last through a restart. */
#pragma once

#include "base/error.h"

/* These return the name of a cgroup's directory, for the caller to free. */
char *cgroup_name_of_unit(const char *unit);
/* By its name, or the start of its id. NULL, with an error, unless exactly one such is running. */
char *cgroup_name_of_container(const char *container, struct error *err);
