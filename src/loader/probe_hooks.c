#include "loader/probe_hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/thread.h"
#include "loader/uprobes.h"
#include "settings.h"

#include <sampler.skel.h>

/* At the default interval the smaller holds 128 GiB of blocks. */
#define FEW_LIVE_BLOCKS (1 << 18)
#define MANY_LIVE_BLOCKS (1 << 21)
#define FINE_HEAP_INTERVAL 16384
#define ENTRIES_PER_BATCH 4096
#define MOST_PROBED_CHILDREN 1024
#define CHILD_CHECK_MS 1000

struct probed_child {
	pid_t pid;
	struct uprobe_links links;
};

struct probe_hooks {
	struct sampler_bpf *skeleton;
	const struct probe_plan *plan;
	struct uprobe_links uprobes;
	VECTOR(struct bpf_link *) links;

	/* The follower's. */
	struct thread follower;
	int stop_fd;
	struct ring_buffer *new_processes;
	VECTOR(struct probed_child) children;
	bool noted_child, noted_failure;
};

static bool follows_children(const struct probe_plan *plan)
{
	vector_for_each(file, &plan->files) {
		if (file->pids.size)
			return true;
	}
	return false;
}

void probe_hooks_enable(struct sampler_bpf *skeleton, const struct probe_plan *plan)
{
	static const struct probe_plan none;

	plan = plan ?: &none;

	const struct probe_settings *settings = &plan->settings;

	skeleton->rodata->settings.probes = *settings;
	if (plan->files.size)
		uprobes_prepare(skeleton->progs.uprobe_hit);
	vector_for_each(site, &plan->kernel_sites)
		bpf_program__set_autoload(site->function ? skeleton->progs.kprobe_hit
							 : skeleton->progs.syscall_hit,
					  true);
	bpf_program__set_autoload(skeleton->progs.probe_fork, follows_children(plan));
	bpf_program__set_autoload(skeleton->progs.waker_hit, settings->wakeup_event);

	bpf_map__set_autocreate(skeleton->maps.probe_tables, settings->tested);
	bpf_map__set_autocreate(skeleton->maps.new_processes, follows_children(plan));
	bpf_map__set_autocreate(skeleton->maps.uprobe_walker, plan->files.size);
	bpf_map__set_autocreate(skeleton->maps.waker_walker, settings->wakeup_event);
	bpf_map__set_autocreate(skeleton->maps.open_calls, settings->timed);
	bpf_map__set_autocreate(skeleton->maps.call_totals, settings->timed);
	bpf_map__set_autocreate(skeleton->maps.allocator_calls, settings->heap_interval);
	bpf_map__set_autocreate(skeleton->maps.live_blocks, settings->live_event);
	bpf_map__set_max_entries(skeleton->maps.live_blocks,
				 settings->heap_interval < FINE_HEAP_INTERVAL ? MANY_LIVE_BLOCKS
									      : FEW_LIVE_BLOCKS);
}

static void choose_walker(const struct bpf_program *source, struct bpf_program *walker)
{
	if (bpf_program__autoload(source))
		bpf_program__set_autoload(walker, true);
}

void probe_hooks_choose_walkers(const struct sampler_bpf *first, struct sampler_bpf *skeleton)
{
	choose_walker(first->progs.uprobe_hit, skeleton->progs.uprobe_walk);
	choose_walker(first->progs.kprobe_hit, skeleton->progs.bpfprof_walk_kp);
	choose_walker(first->progs.syscall_hit, skeleton->progs.bpfprof_walk_tp);
	choose_walker(first->progs.waker_hit, skeleton->progs.waker_walk);
	bpf_program__set_expected_attach_type(
		skeleton->progs.uprobe_walk,
		bpf_program__expected_attach_type(first->progs.uprobe_hit));
}

static struct bpf_link *attach_syscall(const struct bpf_program *program,
				       const struct kernel_site *site)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.size = sizeof(attr),
					.config = site->tracepoint };
	auto_close int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	const struct bpf_perf_event_opts options = { .sz = sizeof(options),
						     .bpf_cookie = site->cookie.word };
	struct bpf_link *link =
		fd < 0 ? NULL : bpf_program__attach_perf_event_opts(program, fd, &options);

	if (link)
		fd = -1;
	return link;
}

static int attach_kernel_site(struct probe_hooks *hooks, const struct kernel_site *site,
			      struct error *err)
{
	const struct bpf_kprobe_opts options = { .sz = sizeof(options),
						 .bpf_cookie = site->cookie.word,
						 .retprobe = site->cookie.role == ROLE_RETURN };
	struct bpf_link *link =
		site->function ? bpf_program__attach_kprobe_opts(hooks->skeleton->progs.kprobe_hit,
								 site->function, &options)
			       : attach_syscall(hooks->skeleton->progs.syscall_hit, site);

	if (!link && site->is_optional && errno != EACCES && errno != EPERM) {
		if (site->cookie.role != ROLE_RETURN)
			note("the kernel places no probe on %s (%s), so it is left out",
			     site->function, strerror(errno));
		return 0;
	}
	if (!link)
		return error_set(err, errno, "the kernel places no probe on %s (%s): %s",
				 site->function ?: "a system call", strerror(errno),
				 errno == EACCES || errno == EPERM
					 ? "run as root"
					 : "name another, as some are barred from probes");
	vector_push(&hooks->links, link);
	return 0;
}

static bool has_ended(pid_t pid)
{
	auto_close int fd = syscall(SYS_pidfd_open, pid, 0);

	return fd < 0 ? errno != EMFILE : poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) > 0;
}

static void drop_ended_children(struct probe_hooks *hooks)
{
	size_t kept = 0;

	vector_for_each(child, &hooks->children) {
		if (has_ended(child->pid))
			uprobe_links_deinit(&child->links);
		else
			hooks->children.items[kept++] = *child;
	}
	hooks->children.size = kept;
}

static int probe_child(void *context, void *data, size_t size __attribute__((unused)))
{
	struct probe_hooks *hooks = context;
	struct probed_child child = { .pid = *(const uint32_t *)data };
	struct error err = { .message = "there are too many" };
	bool failed = hooks->children.size >= MOST_PROBED_CHILDREN;

	vector_for_each(file, &hooks->plan->files) {
		if (failed || !file->pids.size)
			continue;
		if (!take_leaving(hooks->noted_child, true))
			note("a target started another process, whose first calls into %s are missed "
			     "while it gets its probes: give -a to probe every process from its start",
			     file->path);
		failed = uprobes_attach(hooks->skeleton->progs.uprobe_hit, file, child.pid,
					&child.links, &err) < 0;
	}
	if (failed && !take_leaving(hooks->noted_failure, true))
		note("process %d, and maybe others that the targets start, get no probes: %s",
		     child.pid, err.message);
	if (child.links.multi.size || child.links.single.size)
		vector_push(&hooks->children, child);
	return 0;
}

static void *follow_children(void *context)
{
	struct probe_hooks *hooks = context;
	struct pollfd fds[] = {
		{ .fd = hooks->stop_fd, .events = POLLIN },
		{ .fd = ring_buffer__epoll_fd(hooks->new_processes), .events = POLLIN },
	};

	while (!fds[0].revents) {
		int ready = poll(fds, ARRAY_SIZE(fds), CHILD_CHECK_MS);

		/* Removing probes is slow, so it waits for a lull. */
		if (!ready || hooks->children.size >= MOST_PROBED_CHILDREN / 2)
			drop_ended_children(hooks);
		ring_buffer__consume(hooks->new_processes);
	}
	return NULL;
}

static int attach_program(struct probe_hooks *hooks, const struct bpf_program *program)
{
	struct bpf_link *link =
		bpf_program__autoload(program) ? bpf_program__attach(program) : NULL;

	if (link)
		vector_push(&hooks->links, link);
	return link || !bpf_program__autoload(program) ? 0 : -1;
}

static int start_follower(struct probe_hooks *hooks)
{
	hooks->new_processes = ring_buffer__new(bpf_map__fd(hooks->skeleton->maps.new_processes),
						probe_child, hooks, NULL);
	hooks->stop_fd = eventfd(0, EFD_CLOEXEC);
	return hooks->new_processes && hooks->stop_fd >= 0 &&
			       thread_start_helper(&hooks->follower, follow_children, hooks)
		       ? 0
		       : -1;
}

int probe_hooks_attach(struct sampler_bpf *skeleton, const struct probe_plan *plan,
		       struct probe_hooks **ret, struct error *err)
{
	if (!plan)
		return 0;

	auto_free(probe_hooks) struct probe_hooks *hooks = xmalloc(sizeof(*hooks));

	*hooks = (struct probe_hooks){ .skeleton = skeleton, .plan = plan, .stop_fd = -1 };
	if ((plan->tables && bpf_map_update_elem(bpf_map__fd(skeleton->maps.probe_tables),
						 &(uint32_t){ 0 }, plan->tables, BPF_ANY)) ||
	    attach_program(hooks, skeleton->progs.probe_fork) < 0 ||
	    attach_program(hooks, skeleton->progs.waker_hit) < 0 ||
	    (follows_children(plan) && start_follower(hooks) < 0))
		return error_from_errno(err, "cannot set up the probes");
	vector_for_each(site, &plan->kernel_sites) {
		if (attach_kernel_site(hooks, site, err) < 0)
			return -1;
	}
	vector_for_each(file, &plan->files) {
		for (size_t i = 0; i < (file->pids.size ?: 1); i++) {
			if (uprobes_attach(skeleton->progs.uprobe_hit, file,
					   file->pids.size ? file->pids.items[i] : 0,
					   &hooks->uprobes, err) < 0)
				return -1;
		}
	}
	*ret = take(hooks);
	return 0;
}

void probe_hooks_free(struct probe_hooks *hooks)
{
	if (!hooks)
		return;
	if (hooks->follower.running)
		eventfd_write(hooks->stop_fd, 1);
	thread_join(&hooks->follower);
	cleanup_fd(&hooks->stop_fd);
	ring_buffer__free(hooks->new_processes);
	vector_for_each(child, &hooks->children)
		uprobe_links_deinit(&child->links);
	vector_deinit(&hooks->children);
	uprobe_links_deinit(&hooks->uprobes);
	vector_for_each(link, &hooks->links)
		bpf_link__destroy(*link);
	vector_deinit(&hooks->links);
	free(hooks);
}

struct sweep {
	struct probe_hooks *hooks;
	bool all;
	struct intern pids;
	VECTOR(bool) ended; /* of `pids` */
	held_block_list *blocks;
};

static bool is_swept(struct sweep *sweep, uint32_t pid)
{
	uint32_t id = intern_add(&sweep->pids, &pid, sizeof(pid));

	if (id == sweep->ended.size)
		vector_push(&sweep->ended, sweep->all || (pid && has_ended(pid)));
	return sweep->ended.items[id];
}

/* `visit` returns whether to delete the entry. */
static void sweep_map(struct sweep *sweep, const struct bpf_map *map,
		      bool (*visit)(struct sweep *sweep, const void *key, const void *value))
{
	size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
	auto_mem char *keys = xcalloc(ENTRIES_PER_BATCH, key_size);
	auto_mem char *values = xcalloc(ENTRIES_PER_BATCH, value_size);
	uint32_t position;
	bool goes_on = true;

	for (void *from = NULL; goes_on; from = &position) {
		uint32_t count = ENTRIES_PER_BATCH, doomed = 0;

		/* It ends with ENOENT, and a count. */
		goes_on = !bpf_map_lookup_batch(bpf_map__fd(map), from, &position, keys, values,
						&count, NULL);
		for (uint32_t i = 0; (goes_on || errno == ENOENT) && i < count; i++) {
			int saved = errno;

			if (visit(sweep, keys + i * key_size, values + i * value_size))
				memmove(keys + doomed++ * key_size, keys + i * key_size, key_size);
			errno = saved;
		}
		for (uint32_t i = 0; i < doomed; i++)
			bpf_map_delete_elem(bpf_map__fd(map), keys + i * key_size);
	}
	intern_deinit(&sweep->pids);
	vector_deinit(&sweep->ended);
}

static bool visit_call(struct sweep *sweep, const void *key,
		       const void *value __attribute__((unused)))
{
	const struct call_key *call = key;
	struct control *control = &sweep->hooks->skeleton->bss->control;

	if (!is_swept(sweep, call->pid))
		return false;
	__atomic_fetch_add(&control->drops[call->event % MAX_EVENTS][DROP_NO_RETURN], 1,
			   __ATOMIC_RELAXED);
	return true;
}

void probe_hooks_sweep_calls(struct probe_hooks *hooks)
{
	if (hooks && hooks->plan->settings.timed)
		sweep_map(&(struct sweep){ .hooks = hooks }, hooks->skeleton->maps.open_calls,
			  visit_call);
}

static bool visit_block(struct sweep *sweep, const void *key, const void *value)
{
	struct held_block held = { *(const struct block_key *)key,
				   *(const struct live_block *)value };

	vector_push(sweep->blocks, held);
	return is_swept(sweep, held.key.pid);
}

void probe_hooks_sweep_blocks(struct probe_hooks *hooks, bool all, held_block_list *blocks)
{
	if (hooks && hooks->plan->settings.live_event)
		sweep_map(&(struct sweep){ .hooks = hooks, .all = all, .blocks = blocks },
			  hooks->skeleton->maps.live_blocks, visit_block);
}
