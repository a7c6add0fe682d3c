/*
 * What a kernel can do. Vendors backport features to old versions, so they are looked up in its
 * BTF. Only fixes, which leave no trace there and cannot be tried safely, go by the version.
 */
#pragma once

#include "base/error.h"
#include "kernel/version.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

enum kernel_feature {
	KERNEL_MAPLE_TREE = 1 << 0,
	KERNEL_BPF_LOOP = 1 << 1,
	KERNEL_TASK_PT_REGS = 1 << 2,
	KERNEL_TASK_STORAGE = 1 << 3,
	KERNEL_TASK_ITERATOR = 1 << 4,
	KERNEL_COPY_FROM_USER_TASK = 1 << 5, /* came with sleepable iterators */
	KERNEL_SWITCH_PREV_STATE = 1 << 6,   /* sched_switch's fourth argument */
	KERNEL_SCHED_EXIT_TP = 1 << 7,
	KERNEL_MM_LOCK_SEQ = 1 << 8,
	/* Before 6.1.36 and 6.3.10, reading user memory from an interrupt can deadlock. */
	KERNEL_SAFE_USER_READS = 1 << 9,
	/*
	 * Before 6.1.55 and 6.5.5, arm64 does not step over a breakpoint that has a BPF program, so
	 * the instruction traps for ever.
	 */
	KERNEL_ARM64_BREAKPOINTS = 1 << 10,

	KERNEL_ALL_FEATURES = (1 << 11) - 1,
	KERNEL_FOR_SAMPLING =
		KERNEL_MAPLE_TREE | KERNEL_BPF_LOOP | KERNEL_TASK_PT_REGS | KERNEL_TASK_STORAGE,
	KERNEL_FOR_OFF_CPU =
		KERNEL_TASK_ITERATOR | KERNEL_COPY_FROM_USER_TASK | KERNEL_SWITCH_PREV_STATE,
};

struct kernel_features {
	struct kernel_version version;
	unsigned present; /* a set of the above */
	bool lacks_btf;	  /* it was needed, and cannot be read */
};

/*
 * Finds out about the set `wanted`; any other feature may be reported absent. It reads the BTF,
 * which takes some 15 ms, only if the version does not settle them all. From 6.1 on it settles
 * those for sampling and for off-CPU time, and both fixes.
 */
struct kernel_features kernel_features_probe(unsigned wanted);

struct btf;
/* The same for any kernel, and all features. `btf` may be NULL. */
struct kernel_features kernel_features_of(struct kernel_version version, const struct btf *btf);

/* Whether the running kernel has all of the set. */
bool kernel_has(unsigned wanted);

/*
 * On x86 a return probe in a program makes a system call since 6.11. Until 6.12.14 and 6.13.3,
 * a seccomp filter that does not know that call kills the program.
 */
bool kernel_filters_return_probes(struct kernel_version version);

/* Fails with ENOSYS, naming what is missing for `purpose`, such as "sampling". */
int kernel_features_require(const struct kernel_features *features, unsigned needed,
			    const char *purpose, struct error *err);

/* "maple tree, bpf_loop"; the caller frees it. */
char *kernel_feature_names(unsigned set);
