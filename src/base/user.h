/* Doing things with another user's rights than root's. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

struct user {
	uid_t uid;
	gid_t gid;
	char *name, *home; /* NULL if the system does not know the user */
	VECTOR(gid_t) groups;
};

void user_deinit(struct user *user);
#define auto_user __attribute__((cleanup(user_deinit)))

/* By name or number. */
int user_find(const char *text, struct user *user, struct error *err);
/* Whether we are root through sudo. If so, this is who typed it. */
bool user_behind_sudo(struct user *user);

/* For a child of fork(): for good, and with no capabilities. NULL keeps the ids. Sets errno. */
bool user_become(const struct user *user);
/* HOME, USER and LOGNAME. */
void user_set_environment(const struct user *user);
