/* Programs and libraries by name, as the targets see them. */
#pragma once

#include "target/targets.h"

struct target_file {
	char *path;
	pid_t pid;	 /* that has it, or 0 */
	char *link;	 /* where we can open it, if that is not at `path` */
	bool is_program; /* and no library */
};

typedef VECTOR(struct target_file) target_file_list;

void target_file_list_deinit(target_file_list *files);
#define auto_target_files __attribute__((cleanup(target_file_list_deinit)))

/* Appends the files whose code the process has mapped. */
void target_files_of_process(pid_t pid, target_file_list *files);
/* Appends those that a command will start with. Its program comes first. */
void target_files_of_command(const struct target_options *options, target_file_list *files);

/* Whether "libc", "c" or "libc.so.6" names "/usr/lib/libc.so.6". */
bool target_file_is_named(const char *path, const char *name);

/* These return a descriptor, or -1. */
int target_file_open(const struct target_file *file);
/* For a path, or a name that is not loaded yet: looks where the process, or else we, would. */
int target_file_search(pid_t pid, const char *name, char **path);

/* Whether any process but `except` has mapped the inode. */
bool is_mapped_by_others(ino_t inode, pid_t except);
