/* What the options of the daemon, and of reports from its store, fill in. 0 and NULL: not given. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct history_settings {
	bool series;
	const char *store;
	const char *since, *until;
};

struct daemon_settings {
	const char *store;
	bool has_group;
	gid_t group;
	uint64_t retain_ns;
	uint64_t max_bytes;
	const char *listen, *token_file;
};
