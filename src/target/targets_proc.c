#include "target/targets_proc.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"

/* The kernel's PROC_PID_INIT_INO. */
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU

/* NSpid lists our ids from the namespace of /proc down to our own. They may well be equal. */
static bool proc_is_ours(void)
{
	auto_fclose FILE *status = fopen("/proc/self/status", "re");
	auto_mem char *line = NULL;
	size_t capacity = 0;

	while (status && getline(&line, &capacity, status) > 0) {
		if (starts_with(line, "NSpid:"))
			return strchr(line, '\t') == strrchr(line, '\t');
	}
	return status;
}

int proc_make_ours(struct error *err)
{
	if (proc_is_ours())
		return 0;
	/* As a slave, the old mount does not pass the new one on to other namespaces. */
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/proc", NULL, MS_SLAVE, NULL) < 0 ||
	    mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		return error_set(
			err, errno,
			"/proc is missing, or shows another pid namespace than ours: "
			"mount it (mount -t proc proc /proc), as unshare --mount-proc does");
	return 0;
}

bool in_nested_pid_namespace(void)
{
	struct stat ours;

	return !stat("/proc/self/ns/pid", &ours) && ours.st_ino != INITIAL_PID_NAMESPACE;
}
