/* Keeping /proc and the pids of samples in one pid namespace. */
#pragma once

#include "base/error.h"

/*
 * After `unshare --pid` or `nsenter --pid`, /proc/PID is some other process than our PID. This
 * mounts the right /proc for us alone, in a mount namespace that ends with us.
 */
int proc_make_ours(struct error *err);

bool in_nested_pid_namespace(void);
