#include "runtime/jvm/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/task_stat.h"
#include "base/text.h"
#include "elf/held_file.h"
#include "runtime/exports.h"

#define MAX_MAPS_LINES 16384
/* A process that has no JVM is forgotten after this long, as its pid may be another's. */
#define FORGET_NS (10 * NS_PER_SECOND)
#define START_NS (5 * NS_PER_SECOND)
/* The last samples of a process come up to a drain after its end. */
#define DRAINS_AFTER_EXIT 2

#define PERF_MAP_REMEDY                                                                          \
	"start java with -XX:+PreserveFramePointer, and run 'jcmd PID Compiler.perfmap' before " \
	"the profile ends"

struct library {
	struct elf_file *elf;
	uint64_t bias;
};

static void add_note(struct processes *processes, char *text)
{
	intern_add_string(&processes->notes, text);
	free(text);
}

static int open_in_proc(pid_t pid, const char *name, int flags)
{
	auto_mem char *path = xasprintf("/proc/%d/%s", pid, name);

	return open(path, flags | O_CLOEXEC);
}

static int open_mapped(pid_t pid, uint64_t start, uint64_t end, const char *path)
{
	auto_mem char *link = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
	int fd = open_regular_link(link);

	if (fd >= 0)
		return fd;

	/* Those links take more privilege than the process's memory does. */
	auto_close int root = open_in_proc(pid, "root", O_PATH | O_DIRECTORY);

	return root < 0 ? -1 : open_regular_file(root, path);
}

/* Sets `origin` to where the file would start, if it were all mapped as its code is. */
static int open_library(pid_t pid, uint64_t hint, uint64_t *origin)
{
	auto_mem char *maps_path = xasprintf("/proc/%d/maps", pid);
	auto_fclose FILE *maps = fopen(maps_path, "re");
	char line[PATH_MAX];

	for (int i = 0; maps && i < MAX_MAPS_LINES && fgets(line, sizeof(line), maps); i++) {
		char *next, *path = strchr(line, '/');
		uint64_t start = strtoull(line, &next, 16), end = strtoull(next + 1, &next, 16);

		if (!path || !starts_with(next, " r-xp ") ||
		    (hint ? hint - start >= end - start
			  : !starts_with(basename(path), "libjvm.so")))
			continue;
		path[strcspn(path, "\n")] = '\0';
		*origin = start - strtoull(next + strlen(" r-xp "), NULL, 16);
		return open_mapped(pid, start, end, path);
	}
	return -1;
}

static uint64_t find_export(void *context, const char *name)
{
	const struct library *library = context;
	uint64_t address = export_address(library->elf, name);

	return address ? library->bias + address : 0;
}

static enum vm_reading read_vm(struct vm *vm, struct elf_file *elf, uint64_t origin)
{
	struct library library = { elf, origin };
	struct vm_tables tables = { 0 };

	vector_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			library.bias = origin + segment->p_offset - segment->p_vaddr;
			vm->shared.library_start = origin + segment->p_offset;
			vm->shared.library_bytes = segment->p_filesz;
		}
	}
	vm_tables_read(&tables, &vm->memory, find_export, &library);

	enum vm_reading reading = vm_read(vm, &tables);

	vm_tables_deinit(&tables);
	return reading;
}

static uint64_t new_seed(const struct process *process)
{
	return (monotonic_ns() ^ hash_seed) * 0x9e3779b97f4a7c15ULL + process->pid;
}

static void release(struct process *process)
{
	cleanup_fd(&process->vm.memory.fd);
	process->vm.memory.fd = -1;
}

static enum process_state refuse(struct processes *processes, char *reason, const char *remedy)
{
	add_note(processes, xasprintf("%s, so its methods have no names: %s", reason, remedy));
	free(reason);
	return PROCESS_REFUSED;
}

static enum process_state attach(struct processes *processes, struct process *process,
				 uint64_t hint)
{
	struct vm *vm = &process->vm;
	struct task_stat stat;
	uint64_t origin = 0;

	*vm = (struct vm){ .memory.fd = open_in_proc(process->pid, "mem", O_RDONLY) };
	if (vm->memory.fd < 0 && hint && (errno == EACCES || errno == EPERM))
		return refuse(processes, xstrdup("we may not read the memory of a JVM"),
			      "profile as root, or with CAP_SYS_PTRACE");

	auto_close int fd = vm->memory.fd < 0 ? -1 : open_library(process->pid, hint, &origin);
	auto_free(elf_file) struct elf_file *elf = fd < 0 ? NULL : elf_file_new(fd);

	if (!elf || !elf->is_64_bit || !task_stat_of_process(process->pid, &stat))
		return PROCESS_OTHER;
	if (runtime_of_file(elf) != RUNTIME_JVM)
		return refuse(processes, xstrdup("a JVM is not HotSpot"),
			      "for OpenJ9, start java with -Xjit:perfTool");
	vm->memory.cache = processes->cache = processes->cache ?: block_cache_new();
	block_cache_forget(processes->cache);

	enum vm_reading reading = read_vm(vm, elf, origin);

	/* Without a hint, it has been seen to run generated code. */
	if (reading == VM_STARTING && (hint || process->state != PROCESS_STARTING ||
				       monotonic_ns() - process->first_try_ns < START_NS))
		return PROCESS_STARTING;
	if (reading != VM_READ)
		return refuse(processes,
			      xasprintf("a JVM is a build of Java %u that we cannot read (we know "
					"the usual ones of %d to %d)",
					vm->shared.layout.version, OLDEST_JAVA, NEWEST_JAVA),
			      PERF_MAP_REMEDY);

	auto_close int comm = open_in_proc(process->pid, "comm", O_RDONLY);

	if (read(comm, process->comm, sizeof(process->comm) - 1) > 0)
		process->comm[strcspn(process->comm, "\n")] = '\0';
	vm->shared.stack_start = stat.stack_start;
	vm->shared.seed = new_seed(process);
	return PROCESS_JVM;
}

void processes_examine(struct processes *processes, pid_t pid, uint64_t hint)
{
	uint32_t id = intern_add(&processes->pids, &pid, sizeof(pid));

	if (id == processes->list.size)
		vector_push(&processes->list, (struct process){ .pid = pid, .vm.memory.fd = -1 });

	struct process *process = &processes->list.items[id];

	if (process->first_try_ns && !hint && process->state != PROCESS_STARTING)
		return;
	/* The walker knew the process that had this pid, so it asks about another. */
	if (process->drains_since_exit)
		*process = (struct process){ .pid = pid, .vm.memory.fd = -1 };

	uint64_t now_ns = monotonic_ns();

	if (process->state <= PROCESS_STARTING && now_ns >= process->next_try_ns) {
		process->state = attach(processes, process, hint);
		process->first_try_ns = process->first_try_ns ?: now_ns;
		/* Ever more seldom, for a program that never starts its JVM. */
		process->next_try_ns = now_ns + (now_ns - process->first_try_ns) / 16;
		if (process->state != PROCESS_JVM)
			release(process);
	}
}

static struct process *entry_of(const struct processes *processes, pid_t pid)
{
	uint32_t id;

	return intern_find(&processes->pids, &pid, sizeof(pid), &id) ? &processes->list.items[id]
								     : NULL;
}

bool processes_is_due(const struct processes *processes, pid_t pid)
{
	const struct process *process = entry_of(processes, pid);

	return !process ||
	       (process->state == PROCESS_STARTING && monotonic_ns() >= process->next_try_ns);
}

bool processes_has_jvm(const struct processes *processes, pid_t pid)
{
	const struct process *process = entry_of(processes, pid);

	return process && process->state != PROCESS_OTHER;
}

const struct process *processes_find(const struct processes *processes, pid_t pid)
{
	const struct process *process = entry_of(processes, pid);

	return process && process->state == PROCESS_JVM ? process : NULL;
}

static struct jvm_process *take_slot(struct runtime_tables *tables, const struct process *process)
{
	for (size_t way = 0; way < JVM_SLOT_WAYS; way++) {
		struct jvm_process *slot =
			(void *)&tables->processes[(process->pid + way) % RUNTIME_PROCESSES];

		if (slot->pid)
			continue;
		*slot = process->vm.shared;
		__atomic_store_n(&slot->pid, process->pid, __ATOMIC_RELEASE);
		return slot;
	}
	return NULL;
}

void processes_publish(struct processes *processes, struct runtime_tables *tables)
{
	for (size_t i = 0; i < RUNTIME_PROCESSES; i++) {
		struct jvm_process *slot = (void *)&tables->processes[i];
		const struct process *process =
			slot->pid ? entry_of(processes, (pid_t)slot->pid) : NULL;

		if (process && process->slot == slot && process_is_walked(process))
			__atomic_store_n(&slot->seed, process->vm.shared.seed, __ATOMIC_RELAXED);
		else if (slot->pid)
			__atomic_store_n(&slot->pid, 0, __ATOMIC_RELEASE);
	}
	vector_for_each(process, &processes->list) {
		if (!process_is_walked(process) || process->slot ||
		    (process->slot = take_slot(tables, process)))
			continue;
		process->state = refuse(processes, xstrdup("there is no room for one more JVM"),
					"profile up to 50 at once");
		release(process);
	}
}

/* Its memory reads as empty once it has exited, or runs another program. */
static bool has_exited(const struct process *process)
{
	char byte;

	return !memory_read_anew(&process->vm.memory, process->vm.shared.collected_heap, &byte, 1);
}

void processes_begin_drain(struct processes *processes)
{
	uint64_t now_ns = monotonic_ns();
	size_t kept = 0;

	if (processes->cache)
		block_cache_forget(processes->cache);
	intern_deinit(&processes->pids);
	vector_for_each(process, &processes->list) {
		if (process->state == PROCESS_JVM && has_exited(process)) {
			release(process);
			process->drains_since_exit++;
		}
		if (process->state == PROCESS_JVM ? process->drains_since_exit > DRAINS_AFTER_EXIT
						  : now_ns - process->first_try_ns > FORGET_NS)
			continue;
		intern_add(&processes->pids, &process->pid, sizeof(process->pid));
		processes->list.items[kept++] = *process;
	}
	processes->list.size = kept;
}

void processes_reseed(struct processes *processes)
{
	vector_for_each(process, &processes->list)
		process->vm.shared.seed = new_seed(process);
}

void processes_deinit(struct processes *processes)
{
	vector_for_each(process, &processes->list)
		cleanup_fd(&process->vm.memory.fd);
	vector_deinit(&processes->list);
	intern_deinit(&processes->pids);
	intern_deinit(&processes->notes);
	free(processes->cache);
}
