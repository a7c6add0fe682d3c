#include "base/user.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/parse.h"

void user_deinit(struct user *user)
{
	free(user->name);
	free(user->home);
	vector_deinit(&user->groups);
}

static void describe(struct user *user, const struct passwd *entry)
{
	int count = 0;

	*user = (struct user){ entry->pw_uid, entry->pw_gid, xstrdup(entry->pw_name),
			       .home = xstrdup(entry->pw_dir) };
	getgrouplist(user->name, user->gid, NULL, &count);
	vector_resize(&user->groups, count);
	if (getgrouplist(user->name, user->gid, user->groups.items, &count) < 0)
		user->groups.size = 0;
}

static bool parse_id(const char *text, uint32_t *id)
{
	uint64_t number;

	if (!text || !parse_unsigned(text, &number) || number >= UINT32_MAX)
		return false;
	*id = number;
	return true;
}

int user_find(const char *text, struct user *user, struct error *err)
{
	uid_t uid = 0;
	bool is_number = parse_id(text, &uid);
	const struct passwd *entry = getpwnam(text) ?: (is_number ? getpwuid(uid) : NULL);

	if (entry)
		describe(user, entry);
	else if (is_number)
		*user = (struct user){ .uid = uid, .gid = uid };
	else
		return error_usage(err, "there is no user '%.100s': give a name or a uid", text);
	return 0;
}

bool user_behind_sudo(struct user *user)
{
	uid_t uid;

	if (geteuid() || !parse_id(getenv("SUDO_UID"), &uid) || !uid)
		return false;

	const struct passwd *entry = getpwuid(uid);

	if (entry)
		describe(user, entry);
	else
		*user = (struct user){ .uid = uid, .gid = uid };
	parse_id(getenv("SUDO_GID"), &user->gid);
	return true;
}

bool user_become(const struct user *user)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (user && (user->uid != getuid() || user->uid != geteuid()) &&
	    (setgroups(user->groups.size, user->groups.items) < 0 ||
	     setresgid(user->gid, user->gid, user->gid) < 0 ||
	     setresuid(user->uid, user->uid, user->uid) < 0))
		return false;
	return !geteuid() || !syscall(SYS_capset, &header, none);
}

void user_set_environment(const struct user *user)
{
	setenv("HOME", user->home ?: "/", true);
	if (user->name) {
		setenv("USER", user->name, true);
		setenv("LOGNAME", user->name, true);
	}
}
