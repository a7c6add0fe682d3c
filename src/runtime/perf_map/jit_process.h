/* Where one process keeps its JIT's files, and whether to believe them. */
#pragma once

#include "base/task_stat.h"
#include "runtime/perf_map/jit_file.h"

struct jit_runtime;

struct jit_process {
	pid_t pid;
	struct task_stat stat;
	uint64_t since_ns;	 /* its start, or when we last saw the program that it replaced */
	_Atomic bool is_claimed; /* by a runtime that names its frames, from some moment on */

	/* From the last jit_process_inspect() that succeeded. They outlast the process. */
	bool inspected;
	pid_t own_pid; /* in its pid namespace */
	uid_t real_uid, file_uid;
	int tmp_fd, dump_handle;	   /* O_PATH, or -1 */
	const struct jit_runtime *runtime; /* or NULL */

	struct jit_file map, dump;
	uint64_t running_ns; /* when its files were last read while it ran */
	/* Our own reading of the files of the process that it is a fork of; or NULL. */
	struct jit_process *parent;
	bool has_sought_parent;
};

/* `stat` is zeroed if the process has gone. */
void jit_process_init(struct jit_process *process, pid_t pid, const struct task_stat *stat);
/* Closes its files and forgets what it learnt. It can be inspected again. */
void jit_process_deinit(struct jit_process *process);

/* Learns its user, its own pid and its /tmp. False if it has gone. */
bool jit_process_identify(struct jit_process *process);
/* The same, and in up to so many mappings it looks for its runtime and its jitdump. */
void jit_process_inspect(struct jit_process *process, size_t mappings);

/* Reads what is new in its files. Their tables may grow by `spare_bytes`. */
void jit_process_read(struct jit_process *process, bool gone, size_t spare_bytes);

struct jit_answer jit_process_find(const struct jit_process *process, uint64_t address,
				   struct time_span span);
size_t jit_process_bytes(const struct jit_process *process);

enum jit_fate {
	JIT_RUNNING,
	JIT_EXITED,
	JIT_REPLACED, /* its pid now runs another program, or is another process's */
};

/* Uses only `pid` and `stat`, which never change. */
enum jit_fate jit_process_fate(const struct jit_process *process, struct task_stat *now);
