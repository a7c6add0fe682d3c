/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a blocked thread waits for, going by the system call that it is still in. */
#pragma once

#include "probe_sites.h"
#include "sources/data.h"

#if ARCH_X86_64
#define SYSCALL(x86, arm64) (x86)
#define SAVED_SYSCALL 15
#define SAVED_FIRST_ARGUMENT 14
#else
#define SYSCALL(x86, arm64) (arm64)
/* The words of struct pt_regs that follow those of struct user_pt_regs. */
#define SAVED_FIRST_ARGUMENT SAVED_WORDS
#define SAVED_SYSCALL (SAVED_WORDS + 1)
#endif

#define FUTEX_OPERATION 0x7f
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_REQUEUE_PI 11
#define FUTEX_LOCK_PI2 13
#define FIRST_TERMINAL_MAJOR 4
#define PTY_MAJOR 136

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct inode___kind {
	unsigned short i_mode;
	__u32 i_rdev;
};

struct cfs_rq {
	int throttle_count;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};

struct task_struct___waiting {
	struct files_struct *files;
	struct sched_entity se;
	unsigned int in_iowait : 1;
};
#pragma clang attribute pop

struct blocking_call {
	__s64 number; /* negative outside a system call */
	__u64 first, second;
};

static __always_inline bool is_throttled(struct task_struct *task)
{
	struct task_struct___waiting *waiting = (void *)task;

	return bpf_core_field_exists(waiting->se.cfs_rq) &&
	       bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count) &&
	       waiting->se.cfs_rq->throttle_count;
}

static __always_inline struct blocking_call blocking_call_of(struct task_struct *task)
{
	const __u64 *saved = (void *)bpf_task_pt_regs(task);
	__u64 words[4] = { 0 };

	bpf_probe_read_kernel(&words[0], 8, saved + SAVED_SYSCALL);
	bpf_probe_read_kernel(&words[1], 8, saved + SAVED_FIRST_ARGUMENT);
	bpf_probe_read_kernel(&words[2], 8, saved + saved_argument(1));
	bpf_probe_read_kernel(&words[3], 8, saved + SAVED_MODE);
	return (struct blocking_call){ has_user_stack(task) && !is_32_bit_mode(words[3])
					       ? (__s32)words[0]
					       : -1,
				       words[1], words[2] };
}

static __always_inline bool is_futex_call(const struct blocking_call *call)
{
	return call->number == SYSCALL(202, 98);
}

static __always_inline enum wait_kind wait_of_descriptor(struct task_struct___waiting *task,
							 __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);

	struct inode___kind *inode = (void *)BPF_CORE_READ(file, f_inode);
	__u32 major = BPF_CORE_READ(inode, i_rdev) >> 20;

	switch (BPF_CORE_READ(inode, i_mode) >> 12) {
	case 014:
		return WAIT_NETWORK;
	case 001:
		return WAIT_PIPE;
	case 002:
		return major - FIRST_TERMINAL_MAJOR < 2 || major == PTY_MAJOR ? WAIT_TERMINAL
									      : WAIT_OTHER;
	default:
		/* A file's reads and writes say by themselves when they wait for a device. */
		return WAIT_OTHER;
	}
}

/* arm64 lacks the older calls, which get numbers that nothing has. */
GLOBAL int classify_wait(__u64 task_address, __s64 number, __u64 first, __u64 second)
{
	struct task_struct___waiting *task = (void *)task_address;

	if (!settings.tracks_blocked)
		return WAIT_OTHER;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return WAIT_DISK;
	switch (number) {
	case SYSCALL(202, 98): /* futex */
		second &= FUTEX_OPERATION;
		return second == FUTEX_LOCK_PI || second == FUTEX_LOCK_PI2 ? WAIT_LOCK
		       : second == FUTEX_WAIT_REQUEUE_PI		   ? WAIT_CONDITION
									   : WAIT_FUTEX;
	case 449: /* futex_waitv */
	case 455: /* futex_wait */
		return WAIT_FUTEX;
	case SYSCALL(72, 25): /* fcntl */
	case SYSCALL(73, 32): /* flock */
		return WAIT_LOCK;
	case SYSCALL(0, 63):  /* read */
	case SYSCALL(1, 64):  /* write */
	case SYSCALL(19, 65): /* readv */
	case SYSCALL(20, 66): /* writev */
	case SYSCALL(40, 71): /* sendfile */
		return wait_of_descriptor(task, first);
	case SYSCALL(42, 203):	/* connect */
	case SYSCALL(43, 202):	/* accept */
	case SYSCALL(288, 242): /* accept4 */
	case SYSCALL(44, 206):	/* sendto */
	case SYSCALL(45, 207):	/* recvfrom */
	case SYSCALL(46, 211):	/* sendmsg */
	case SYSCALL(47, 212):	/* recvmsg */
	case SYSCALL(299, 243): /* recvmmsg */
	case SYSCALL(307, 269): /* sendmmsg */
		return WAIT_NETWORK;
	case SYSCALL(74, 82):	/* fsync */
	case SYSCALL(75, 83):	/* fdatasync */
	case SYSCALL(26, 227):	/* msync */
	case SYSCALL(162, 81):	/* sync */
	case SYSCALL(306, 267): /* syncfs */
	case SYSCALL(277, 84):	/* sync_file_range */
	case SYSCALL(208, 4):	/* io_getevents */
		return WAIT_DISK;
	case SYSCALL(7, -2):   /* poll */
	case SYSCALL(271, 73): /* ppoll */
		return (__u32)second ? WAIT_POLL : WAIT_TIMER;
	case SYSCALL(23, -3):  /* select */
	case SYSCALL(270, 72): /* pselect6 */
		return (__u32)first ? WAIT_POLL : WAIT_TIMER;
	case SYSCALL(232, -4): /* epoll_wait */
	case SYSCALL(281, 22): /* epoll_pwait */
	case 441:	       /* epoll_pwait2 */
	case 426:	       /* io_uring_enter */
		return WAIT_POLL;
	case SYSCALL(35, 101):	/* nanosleep */
	case SYSCALL(230, 115): /* clock_nanosleep */
		return WAIT_TIMER;
	case SYSCALL(61, 260): /* wait4 */
	case SYSCALL(247, 95): /* waitid */
	case SYSCALL(58, -5):  /* vfork */
		return WAIT_CHILD;
	case SYSCALL(34, -6):	/* pause */
	case SYSCALL(130, 133): /* rt_sigsuspend */
	case SYSCALL(128, 137): /* rt_sigtimedwait */
		return WAIT_SIGNAL;
	default:
		return WAIT_OTHER;
	}
}

/* A global function takes numbers, and one that has been through a map is a number. */
static __always_inline enum wait_kind wait_of_task(struct cpu_state *cpu, struct task_struct *task,
						   const struct blocking_call *call)
{
	volatile __u64 *as_number = &cpu->hit.context;

	*as_number = (__u64)task;
	return classify_wait(*as_number, call->number, call->first, call->second);
}

/* For the blocked part of a wait, after the walk. */
static __always_inline void label_wait(struct cpu_state *cpu, struct task_struct *task)
{
	struct blocking_call call = blocking_call_of(task);

	label_number(cpu, KEY_WAIT, wait_of_task(cpu, task, &call));
	if (is_futex_call(&call))
		label_lock(cpu, task, call.first);
}
