/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Numbering the files that code comes from, and telling user space where to find new ones. */
#pragma once

#include <linux/magic.h>

#include "buffer.h"
#include "tasks.h"

#define MAX_PATH_STEPS 128

static __always_inline __u64 nanoseconds(__u64 seconds, __u64 fraction)
{
	/* The top bits of the fraction are flags in newer kernels. */
	return seconds * 1000000000 + (fraction & ((1 << 30) - 1));
}

#define TIMESPEC_NS(inode, field) \
	nanoseconds(BPF_CORE_READ(inode, field.tv_sec), BPF_CORE_READ(inode, field.tv_nsec))

#define INODE_TIME_NS(node, time)                                          \
	(bpf_core_field_exists(((struct inode___6_1 *)node)->i_##time)     \
		 ? TIMESPEC_NS((struct inode___6_1 *)node, i_##time)       \
	 : bpf_core_field_exists(((struct inode___6_7 *)node)->__i_##time) \
		 ? TIMESPEC_NS((struct inode___6_7 *)node, __i_##time)     \
		 : nanoseconds(BPF_CORE_READ(node, i_##time##_sec),        \
			       BPF_CORE_READ(node, i_##time##_nsec)))

static __always_inline void identify_file(struct file_identity *identity, struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	identity->inode = BPF_CORE_READ(inode, i_ino);
	identity->size = BPF_CORE_READ(inode, i_size);
	identity->mtime_ns = INODE_TIME_NS(inode, mtime);
	identity->ctime_ns = INODE_TIME_NS(inode, ctime);
	identity->device = BPF_CORE_READ(inode, i_sb, s_dev);
	identity->generation = BPF_CORE_READ(inode, i_generation);
	identity->member = 0;
}

static __always_inline struct mount *mount_of(struct vfsmount *mnt)
{
	return (void *)mnt - bpf_core_field_offset(struct mount, mnt);
}

/*
 * On overlayfs, newer kernels map the layer's file, on a private mount, and keep the path that the
 * program used beside it. The flag that says so has moved between releases, hence the other signs.
 */
static __always_inline struct path *path_as_opened(struct file *file)
{
	struct backing_file *backing = (void *)file;
	struct mount *mount = mount_of(BPF_CORE_READ(file, f_path.mnt));

	if (bpf_core_field_exists(backing->user_path) &&
	    BPF_CORE_READ(mount, mnt_ns) == MNT_NS_INTERNAL &&
	    BPF_CORE_READ(backing, user_path.dentry, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
		return &backing->user_path;
	return &file->f_path;
}

/* Goes up one directory or one mount. Returns whether there is more. */
GLOBAL int path_step(struct path_walk *walk)
{
	if (!walk)
		return false;

	struct dentry *dentry = (void *)walk->dentry;
	struct mount *mount = (void *)walk->mount;

	if (walk->dentry == walk->root_dentry && walk->mount == walk->root_mount)
		walk->record.bytes_below_root = walk->record.path_bytes;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
		return walk->mount != (__u64)mount;
	}

	long length = bpf_probe_read_kernel_str(
		&walk->path[masked(walk->record.path_bytes, FILE_PATH_BYTES)], 256,
		BPF_CORE_READ(dentry, d_name.name));

	if (length <= 0 || walk->record.path_bytes + length >= FILE_PATH_BYTES)
		return false;
	walk->record.path_bytes += length;
	walk->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	return walk->dentry != (__u64)dentry;
}

/* Announces the file of cpu->area, whose identity is in cpu->path. Returns whether there was room.
 */
GLOBAL int report_file(struct cpu_state *cpu, __u32 number)
{
	if (!cpu)
		return false;

	struct task_struct *task = (void *)cpu->task;
	struct path *path = path_as_opened((void *)cpu->area.file);
	struct path_walk *walk = &cpu->path;

	walk->dentry = (__u64)BPF_CORE_READ(path, dentry);
	walk->mount = (__u64)mount_of(BPF_CORE_READ(path, mnt));
	walk->root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry);
	walk->root_mount = (__u64)mount_of(BPF_CORE_READ(task, fs, root.mnt));
	walk->record.path_bytes = walk->record.bytes_below_root = 0;
	for (int i = 0; i < MAX_PATH_STEPS && path_step(walk); i++)
		;

	__u64 size = sizeof(walk->record) + masked(walk->record.path_bytes, FILE_PATH_BYTES);
	struct file_record *record =
		buffer_at(cpu, buffer_reserve(cpu, RECORD_FILE, (size + 7) & ~7));

	if (!record)
		return false;
	walk->record.header = record->header;
	walk->record.start = cpu->area.start;
	walk->record.end = cpu->area.end;
	walk->record.offset = cpu->area.offset;
	walk->record.number = number;
	walk->record.tid = cpu->key.task.tid;
	bpf_probe_read_kernel(record, size, &walk->record);
	control.buffers[masked(cpu->generation, 2)].has_files = true;
	wake_collector(cpu);
	return true;
}

static __always_inline struct file_entry *
add_file(struct cpu_state *cpu, const struct file_identity *identity, struct file_entry *entry)
{
	if (control.files_full || control.files_seen >= cpu->files_limit)
		return NULL;

	__u64 serial = __sync_fetch_and_add(&control.files_seen, 1);

	*entry = (struct file_entry){ .checked_number =
					      file_check(identity) |
					      (FILE_FIRST + serial % settings.file_numbers) };
	if (serial >= cpu->files_limit)
		return NULL;
	if (bpf_map_update_elem(&files, identity, entry, BPF_NOEXIST) == -E2BIG) {
		control.files_full = true;
		wake_collector(cpu);
	}
	/* Ours, or that of another CPU which was quicker. */
	return bpf_map_lookup_elem(&files, identity);
}

/* The number of the file of cpu->area, or 0 if it cannot have one now. */
static __always_inline __u32 number_file(struct cpu_state *cpu)
{
	/* Linux 6.1 takes a map's key only from the stack. */
	struct file_identity identity;
	/* One for both uses: the deepest chain of calls has little of its 512 bytes of stack left.
	 */
	struct file_entry copy;

	identify_file(&identity, (void *)cpu->area.file);

	struct file_entry *entry = bpf_map_lookup_elem(&files, &identity);

	if (entry && entry->is_archive) {
		identity.member = cpu->area.offset + 1;
		entry = bpf_map_lookup_elem(&files, &identity);
	}
	entry = entry ?: add_file(cpu, &identity, &copy);
	if (!entry)
		return 0;

	bpf_probe_read_kernel(&copy.runtime, sizeof(copy.runtime), &entry->runtime);

	__u64 number = *(volatile __u64 *)&entry->checked_number ^ file_check(&identity);

	if (number >= FILE_LIMIT)
		return 0;
	runtime_bind(&cpu->spaces[masked(cpu->space, SPACES)].runtime, &copy.runtime,
		     cpu->area.start, cpu->area.end, cpu->area.offset);

	/* Each process is a new chance for user space to reach the file. */
	__u64 reporter = cpu->generation << 32 | cpu->key.task.pid;

	if (!entry->acknowledged && entry->last_reporter != reporter) {
		cpu->path.record.identity = identity;
		if (!report_file(cpu, number)) {
			cpu->out_of_room = true;
			return 0;
		}
		entry->last_reporter = reporter;
	}
	return number;
}
