/* What the options of the daemon, and of reports from its store, fill in. */
#pragma once

struct history_settings {
	const char *store;
};

struct daemon_settings {
	const char *listen;
};
