#include "sandbox/confine.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "arch.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "elf/held_file.h"

/* Each job has a timer of its own. This is for a process that its input has taken over. */
#define MAX_CPU_SECONDS 60

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW(call)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* libdw opens paths that it finds in DWARF. This stops it before any is looked up. */
static const struct sock_filter allowed_calls[] = {
	LOAD(arch),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCH_X86_64 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_AARCH64, 1,
		 0),
	REFUSE,
	LOAD(nr),
	/* Descriptors */
	ALLOW(pread64),
	ALLOW(read),
	ALLOW(write),
	ALLOW(recvmsg),
	ALLOW(lseek),
	ALLOW(fstat),
	ALLOW(newfstatat),
	ALLOW(fcntl),
	ALLOW(close),
	/* Memory; qsort() asks how much there is */
	ALLOW(mmap),
	ALLOW(munmap),
	ALLOW(mremap),
	ALLOW(mprotect),
	ALLOW(madvise),
	ALLOW(brk),
	ALLOW(sysinfo),
	/* Time, and the end */
	ALLOW(setitimer),
	ALLOW(clock_gettime),
	ALLOW(exit),
	ALLOW(exit_group),
	/* The C library's and the sanitizers' own needs */
	ALLOW(futex),
	ALLOW(getrandom),
	ALLOW(getpid),
	ALLOW(gettid),
	ALLOW(sched_yield),
	ALLOW(sigaltstack),
	ALLOW(rt_sigprocmask),
	ALLOW(rt_sigreturn),
	REFUSE,
};

/* Fails only where the limit is lower already. */
static void lower_limit(int resource, rlim_t value)
{
	setrlimit(resource, &(struct rlimit){ value, value });
}

static uint64_t data_bytes(void)
{
	auto_fclose FILE *stream = fopen("/proc/self/statm", "re");
	unsigned long pages;

	return stream && fscanf(stream, "%*u %*u %*u %*u %*u %lu", &pages) == 1
		       ? pages * getpagesize()
		       : 0;
}

bool confine(uint64_t memory_bytes)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	const struct sock_fprog filter = { ARRAY_SIZE(allowed_calls), (void *)allowed_calls };

	lower_limit(RLIMIT_DATA, data_bytes() + memory_bytes);
	lower_limit(RLIMIT_CPU, MAX_CPU_SECONDS);
	lower_limit(RLIMIT_CORE, 0);
	/* Refused unless we are root, in a namespace that has such a user. */
	syscall(SYS_setgroups, 0, NULL);
	syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY);
	syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY);
	syscall(SYS_capset, &header, none);
	/* A change of user has cleared it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}
