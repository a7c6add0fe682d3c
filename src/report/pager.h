/* $PAGER, or less, for what is written to a terminal. It runs as the user who typed sudo. */
#pragma once

#include <sys/types.h>

struct pager {
	pid_t pid;
	int fd; /* to write to */
};

/* Without a pager, `pid` is 0 and `fd` is `terminal`. */
struct pager pager_start(int terminal);
/* Waits until the user leaves it. */
void pager_finish(struct pager *pager);
