/* What a cgroup's path tells of those who run in it. Results are the caller's to free, or NULL. */
#pragma once

/* The innermost systemd unit: a user's own service rather than user@1000.service. */
char *cgroup_path_unit(const char *path);

/* The innermost container: its 64 hexadecimal digits, or for LXC its name. */
char *cgroup_path_container(const char *path);
