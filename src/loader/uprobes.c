#include "loader/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"

/* Newer than the headers and the libbpf that we build with. */
#define TRACE_UPROBE_MULTI 48
#define UPROBE_MULTI_RETURN 1
#define KERNEL_ENOTSUPP 524

/* Removing one takes the kernel tens of milliseconds. */
#define MOST_SINGLE_PROBES 256

struct multi_link_attr {
	uint32_t program, target, type, link_flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, flags, pid, reserved;
};

static int create_multi_link(struct multi_link_attr attr)
{
	attr.type = TRACE_UPROBE_MULTI;
	return syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
}

/* At first the pid stood for one thread. The fix also made a negative one EINVAL, and not EBADF. */
static bool has_multi_links(void)
{
	const struct bpf_insn program[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	const struct bpf_prog_load_opts options = { .sz = sizeof(options),
						    .expected_attach_type = TRACE_UPROBE_MULTI };
	auto_close int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", program,
					  ARRAY_SIZE(program), &options);
	const uint64_t offset = 0;
	struct multi_link_attr attr = {
		.program = fd, .path = (uintptr_t) "/", .offsets = (uintptr_t)&offset, .count = 1
	};

	if (fd < 0 || create_multi_link(attr) >= 0 || errno != EBADF)
		return false;
	attr.pid = -1;
	return create_multi_link(attr) < 0 && errno == EINVAL;
}

void uprobes_prepare(struct bpf_program *program)
{
	bpf_program__set_autoload(program, true);
	if (has_multi_links())
		bpf_program__set_expected_attach_type(program, TRACE_UPROBE_MULTI);
}

static int attach_many(const struct bpf_program *program, const struct probed_file *file,
		       const char *path, pid_t pid, uint8_t after_return,
		       struct uprobe_links *links)
{
	size_t most = file->sites.size, count = 0;
	auto_mem uint64_t *columns = xcalloc(3 * most, sizeof(*columns));

	vector_for_each(site, &file->sites) {
		if ((site->cookie.flags & PROBE_AFTER_RETURN) != after_return)
			continue;
		columns[count] = site->offset;
		columns[most + count] = site->semaphore;
		columns[2 * most + count++] = site->cookie.word;
	}
	if (!count)
		return 0;

	int fd = create_multi_link((struct multi_link_attr){
		.program = bpf_program__fd(program),
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)columns,
		.semaphores = (uintptr_t)(columns + most),
		.cookies = (uintptr_t)(columns + 2 * most),
		.count = count,
		.flags = after_return ? UPROBE_MULTI_RETURN : 0,
		.pid = pid,
	});

	if (fd < 0)
		return -errno;
	vector_push(&links->multi, fd);
	return 0;
}

static int attach_each(const struct bpf_program *program, const struct probed_file *file,
		       const char *path, pid_t pid, bool are_ends, struct uprobe_links *links)
{
	vector_for_each(site, &file->sites) {
		const struct bpf_uprobe_opts options = {
			.sz = sizeof(options),
			.ref_ctr_offset = site->semaphore,
			.bpf_cookie = site->cookie.word,
			.retprobe = site->cookie.flags & PROBE_AFTER_RETURN,
		};
		uint8_t role = site->cookie.role;

		if (are_ends != (role == ROLE_RETURN || role == ROLE_ALLOCATOR_RETURN))
			continue;

		struct bpf_link *link = bpf_program__attach_uprobe_opts(program, pid ?: -1, path,
									site->offset, &options);

		if (!link)
			return -errno;
		vector_push(&links->single, link);
	}
	return 0;
}

static int explain(int code, const struct probed_file *file, struct error *err)
{
	const char *remedy = code == EACCES || code == EPERM ? "run as root"
			     : code == KERNEL_ENOTSUPP || code == ENOEXEC
				     ? "it cannot step over one of the instructions, so name other "
				       "functions"
			     : code == EMFILE ? "raise the limit of open files"
					      : "use a kernel with CONFIG_UPROBE_EVENTS=y";

	return error_set(err, code, "the kernel places no probe in %s (%s): %s", file->path,
			 strerror(code == KERNEL_ENOTSUPP ? ENOTSUP : code), remedy);
}

int uprobes_attach(const struct bpf_program *program, const struct probed_file *file, pid_t pid,
		   struct uprobe_links *links, struct error *err)
{
	auto_mem char *path = xasprintf("/proc/self/fd/%d", file->fd);
	int result;

	/* The ends come first, or a call could begin that has none. */
	if (bpf_program__expected_attach_type(program) == TRACE_UPROBE_MULTI)
		result = attach_many(program, file, path, pid, PROBE_AFTER_RETURN, links)
				 ?: attach_many(program, file, path, pid, 0, links);
	else if (links->single.size + file->sites.size > MOST_SINGLE_PROBES)
		return error_set(
			err, E2BIG,
			"before Linux 6.10 at most %d probes can be placed, counting those "
			"of each process: name fewer functions or processes",
			MOST_SINGLE_PROBES);
	/* Without this PMU libbpf would define a probe in tracefs, which can outlive us. */
	else if (access("/sys/bus/event_source/devices/uprobe", F_OK))
		result = -ENOENT;
	else
		result = attach_each(program, file, path, pid, true, links)
				 ?: attach_each(program, file, path, pid, false, links);
	return !result || result == -ESRCH ? 0 : explain(-result, file, err);
}

void uprobe_links_deinit(struct uprobe_links *links)
{
	vector_for_each(fd, &links->multi)
		close(*fd);
	vector_for_each(link, &links->single)
		bpf_link__destroy(*link);
	vector_deinit(&links->multi);
	vector_deinit(&links->single);
}
