/* A cheap sign that a module may have been loaded, or a CPU switched on or off. */
#pragma once

#include <stdbool.h>

struct uevent_watch {
	int fd;
	char seen[24];
};

/* `root` is "", or for tests a directory that holds sys/kernel/uevent_seqnum. */
void uevent_watch_init(struct uevent_watch *watch, const char *root);
void uevent_watch_deinit(struct uevent_watch *watch);

/* Whether the kernel has sent a uevent since the last call. True at first, and if it cannot tell.
 */
bool uevent_watch_fired(struct uevent_watch *watch);
