#include "cli/last_profile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/atomic_file.h"
#include "base/user.h"
#include "profile/save.h"

#define LAST_PROFILE "bpfprof/last.pb.gz"

char *last_profile_path(void)
{
	auto_user struct user user = { 0 };
	const char *cache = getenv("XDG_CACHE_HOME");
	/* sudo gives us root's home. */
	const char *home = user_behind_sudo(&user) ? user.home : getenv("HOME");

	if (cache && cache[0] == '/')
		return xasprintf("%s/" LAST_PROFILE, cache);
	return home && home[0] == '/' ? xasprintf("%s/.cache/" LAST_PROFILE, home) : NULL;
}

static void make_parents(const char *path, int levels)
{
	auto_mem char *parent = xstrndup(path, strrchr(path, '/') - path);

	if (levels > 1)
		make_parents(parent, levels - 1);
	mkdir(parent, S_IRWXU);
}

/* Returns 0, or an errno. */
static int write_as_user(const struct profile *profile, const char *path)
{
	auto_free(atomic_file) struct atomic_file *file = NULL;
	auto_user struct user user = { 0 };

	if (!user_become(user_behind_sudo(&user) ? &user : NULL))
		return errno;
	umask(S_IRWXG | S_IRWXO);
	make_parents(path, 2);
	if (atomic_file_create(path, &file) < 0 || fchmod(file->fd, S_IRUSR | S_IWUSR) < 0)
		return errno;

	auto_fclose FILE *out = fdopen(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), "w");

	if (!out)
		return errno;
	profile_write_pprof(profile, NULL, out);
	return fflush(out) || ferror(out) || atomic_file_commit(file) < 0 ? errno ?: EIO : 0;
}

void last_profile_save(const struct profile *profile)
{
	auto_mem char *path = last_profile_path();
	int status = 0;

	if (!path || !profile_has_samples(profile))
		return;

	pid_t child = fork();

	if (!child)
		_exit(write_as_user(profile, path));

	int code = child < 0 ? errno : 0;

	if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child)
		code = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
	if (code)
		note("cannot keep this profile in %s: %s; -o FILE.pb.gz saves one elsewhere", path,
		     strerror(code));
}
