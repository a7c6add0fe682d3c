/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The parts of the kernel's types that the BPF programs read. libbpf finds their real offsets in
 * the running kernel's BTF. A name with three underscores is the same type in other kernels.
 */
#pragma once

#include <linux/types.h>

#define PF_IO_WORKER 0x00000010
#define PF_FORKNOEXEC 0x00000040
#define PF_USER_WORKER 0x00004000
#define PF_KTHREAD 0x00200000

#define TASK_RUNNING 0
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400

#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_SHARED 0x8
#define VM_HUGETLB 0x400000

#define RWSEM_WRITER_LOCKED 1
#define MNT_NS_INTERNAL ((void *)-22L)

/* A maple tree's nodes, as words: the parent, the pivots, and one slot more than pivots. */
#define MAPLE_NODE_WORDS 32
#define MAPLE_MAX_HEIGHT 12
#define MAPLE_RANGE_PIVOTS 15
#define MAPLE_ARANGE_PIVOTS 9
#define MAPLE_LEAF_64 1
#define MAPLE_ARANGE_64 3

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
};

struct inode {
	struct super_block *i_sb;
	__u64 i_ino;
	__s64 i_size;
	__u32 i_generation;
	__s64 i_mtime_sec, i_ctime_sec;
	__u32 i_mtime_nsec, i_ctime_nsec;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode___6_1 {
	struct timespec64 i_mtime, i_ctime;
};

struct inode___6_7 {
	struct timespec64 __i_mtime, __i_ctime;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	struct mnt_namespace *mnt_ns;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct backing_file {
	struct path user_path;
};

struct fs_struct {
	struct path root;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
};

struct maple_tree {
	void *ma_root;
};

typedef struct {
	__s64 counter;
} atomic64_t;

struct rw_semaphore {
	atomic64_t count;
};

typedef struct {
	void *vdso;
} mm_context_t;

struct seqcount {
	unsigned int sequence;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct return_instance {
	unsigned long stack, orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	struct return_instance *return_instances;
	unsigned long vaddr, xol_vaddr;
};

struct mm_struct {
	struct maple_tree mm_mt;
	struct rw_semaphore mmap_lock;
	struct seqcount mm_lock_seq;
	unsigned long start_code, start_stack, end_code;
	unsigned long arg_start, arg_end, env_start, env_end;
	mm_context_t context;
	struct uprobes_state uprobes_state;
};

struct mm_struct___6_4 {
	int mm_lock_seq;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

typedef struct {
	__u32 val;
} kuid_t;

struct cred {
	kuid_t uid;
};

struct thread_info {
	__u32 cpu;
};

/* x86-64 has the first field, and arm64 the second. */
struct thread_struct {
	unsigned long fsbase;
	struct {
		unsigned long tp_value;
	} uw;
};

struct task_struct {
	struct thread_struct thread;
	struct thread_info thread_info;
	unsigned int flags, __state;
	unsigned int on_cpu; /* unsigned, so that libbpf may narrow it */
	int exit_state;
	char comm[16];
	const struct cred *cred;
	struct css_set *cgroups;
	int pid, tgid;
	unsigned int in_execve : 1;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct fs_struct *fs;
	__u64 start_time;
	__u64 self_exec_id;
	unsigned long sas_ss_sp, sas_ss_size;
	struct uprobe_task *utask;
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop
