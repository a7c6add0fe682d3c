/*
 * For LD_PRELOAD: while the file $FAULT_SWITCH exists, bpf(2) has the fault that $FAULT names.
 *   create: no iterator can be made
 *   read:   an iterator cannot be read
 *   resume: the program for a thread's return to the CPU seems attached, but never runs
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_fault(const char *name)
{
	return !strcmp(getenv("FAULT") ?: "", name) && !access(getenv("FAULT_SWITCH") ?: "", F_OK);
}

static bool attaches_resume(long command, const union bpf_attr *attr)
{
	const char *name = command == BPF_RAW_TRACEPOINT_OPEN
				   ? (const char *)(long)attr->raw_tracepoint.name
				   : NULL;

	return name && !strcmp(name, "sched_exit_tp");
}

long syscall(long sysno, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list list;

	va_start(list, sysno);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);

	if (sysno == SYS_bpf) {
		int command = (int)words[0];

		if (command == BPF_ITER_CREATE && has_fault("create")) {
			errno = EMFILE;
			return -1;
		}
		if ((command == BPF_ITER_CREATE && has_fault("read")) ||
		    (attaches_resume(command, (void *)words[1]) && has_fault("resume")))
			return open("/dev/null", O_WRONLY | O_CLOEXEC);
	}
	return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}
