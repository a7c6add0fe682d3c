#include "kernel/uevents.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

void uevent_watch_init(struct uevent_watch *watch, const char *root)
{
	auto_mem char *path = xasprintf("%s/sys/kernel/uevent_seqnum", root);

	*watch = (struct uevent_watch){ .fd = open(path, O_RDONLY | O_CLOEXEC) };
}

void uevent_watch_deinit(struct uevent_watch *watch)
{
	cleanup_fd(&watch->fd);
}

bool uevent_watch_fired(struct uevent_watch *watch)
{
	char now[sizeof(watch->seen)] = { 0 };
	bool fired = pread(watch->fd, now, sizeof(now), 0) <= 0 ||
		     memcmp(now, watch->seen, sizeof(now)) != 0;

	memcpy(watch->seen, now, sizeof(now));
	return fired;
}
