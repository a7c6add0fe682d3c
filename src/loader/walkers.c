#include "loader/walkers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "loader/probe_hooks.h"
#include "loader/skeleton.h"

#include <sampler.skel.h>

static void choose_programs(const struct walkers *walkers, struct sampler_bpf *skeleton)
{
	struct bpf_program *const by_hook[] = {
		[HOOK_OVERFLOW] = skeleton->progs.bpfprof_walk,
		[HOOK_TRACEPOINT] = skeleton->progs.bpfprof_walk_tp,
		[HOOK_SYSCALL] = skeleton->progs.bpfprof_walk_tp,
		[HOOK_KPROBE] = skeleton->progs.bpfprof_walk_kp,
		[HOOK_UPROBE] = skeleton->progs.bpfprof_walk_kp,
		[HOOK_SWITCH] = skeleton->progs.blocked_walk,
	};

	bpf_map__set_autocreate(skeleton->maps.jvm_cache,
				skeleton->rodata->settings.runtimes & 1U << RUNTIME_JVM);
	vector_for_each(event, walkers->events) {
		if (event->hook != HOOK_SOURCE)
			bpf_program__set_autoload(by_hook[event->hook], true);
	}
	probe_hooks_choose_walkers(walkers->first, skeleton);
	if (!walkers->settings.tracks_blocked)
		return;
	bpf_program__set_autoload(skeleton->progs.blocked_walk, true);
	bpf_program__set_autoload(skeleton->progs.blocked_flush, true);
	bpf_program__set_type(skeleton->progs.blocked_walk,
			      bpf_program__type(walkers->first->progs.blocked_resume));
}

void walkers_init(struct walkers *walkers, struct sampler_bpf *skeleton, const event_list *events,
		  int btf_fd)
{
	*walkers = (struct walkers){ .first = skeleton,
				     .settings = skeleton->rodata->settings,
				     .events = events,
				     .btf_fd = btf_fd,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .flush_link_fd = -1,
				     .wanted_runtimes = skeleton->rodata->settings.runtimes };
	choose_programs(walkers, skeleton);
}

static int fill_slot(const struct bpf_map *slot, const struct bpf_program *program)
{
	if (!bpf_program__autoload(program))
		return 0;
	return bpf_map_update_elem(bpf_map__fd(slot), &(uint32_t){ 0 },
				   &(int){ bpf_program__fd(program) }, BPF_ANY);
}

int walkers_install(struct walkers *walkers, struct sampler_bpf *skeleton)
{
	if (fill_slot(skeleton->maps.overflow_walker, skeleton->progs.bpfprof_walk) ||
	    fill_slot(skeleton->maps.tracepoint_walker, skeleton->progs.bpfprof_walk_tp) ||
	    fill_slot(skeleton->maps.probe_walker, skeleton->progs.bpfprof_walk_kp) ||
	    fill_slot(skeleton->maps.uprobe_walker, skeleton->progs.uprobe_walk) ||
	    fill_slot(skeleton->maps.waker_walker, skeleton->progs.waker_walk) ||
	    fill_slot(skeleton->maps.resume_walker, skeleton->progs.blocked_walk))
		return -1;
	if (!walkers->settings.tracks_blocked)
		return 0;

	auto_close int link = bpf_link_create(bpf_program__fd(skeleton->progs.blocked_flush), 0,
					      BPF_TRACE_ITER, NULL);

	if (link < 0)
		return -1;
	pthread_mutex_lock(&walkers->lock);
	link = take_leaving(walkers->flush_link_fd, link);
	pthread_mutex_unlock(&walkers->lock);
	return 0;
}

void walkers_deinit(struct walkers *walkers)
{
	thread_join(&walkers->loader);
	if (walkers->first)
		cleanup_fd(&walkers->flush_link_fd);
}

static int share_maps(const struct sampler_bpf *first, struct sampler_bpf *skeleton)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, skeleton->obj)
	{
		const struct bpf_map *shared =
			bpf_object__find_map_by_name(first->obj, bpf_map__name(map));

		/* Each walker has its own constants, and HotSpot's its own cache. */
		if (map == skeleton->maps.jvm_cache ||
		    (bpf_map__is_internal(map) && map != skeleton->maps.bss))
			continue;
		if (!bpf_map__autocreate(shared))
			bpf_map__set_autocreate(map, false);
		else if (bpf_map__reuse_fd(map, bpf_map__fd(shared)))
			return -1;
	}
	return 0;
}

/* The slots hold the new programs, so their skeleton need not last. */
static void replace(struct walkers *walkers, uint32_t runtimes)
{
	struct sampler_bpf *skeleton = skeleton_open(walkers->btf_fd, true);

	if (skeleton) {
		skeleton->rodata->settings = walkers->settings;
		skeleton->rodata->settings.runtimes = runtimes;
		bpf_program__set_autoload(skeleton->progs.inspect_self, false);
		choose_programs(walkers, skeleton);
	}
	if (!skeleton || share_maps(walkers->first, skeleton) || sampler_bpf__load(skeleton) ||
	    walkers_install(walkers, skeleton))
		note("cannot load the BPF program for an interpreter's frames (%s), so its stacks "
		     "are cut: free some memory, or report it with `uname -a`",
		     strerror(errno));
	sampler_bpf__destroy(skeleton);
}

static void *load(void *context)
{
	struct walkers *walkers = context;

	pthread_mutex_lock(&walkers->lock);
	for (uint32_t loaded = 0; loaded != walkers->wanted_runtimes;) {
		loaded = walkers->wanted_runtimes;
		pthread_mutex_unlock(&walkers->lock);
		replace(walkers, loaded);
		pthread_mutex_lock(&walkers->lock);
	}
	walkers->is_loading = false;
	pthread_mutex_unlock(&walkers->lock);
	return NULL;
}

void walkers_want_runtimes(struct walkers *walkers, uint32_t runtimes)
{
	pthread_mutex_lock(&walkers->lock);
	if (runtimes & ~walkers->wanted_runtimes && !walkers->is_loading) {
		thread_join(&walkers->loader);
		walkers->is_loading = thread_start_helper(&walkers->loader, load, walkers);
	}
	if (walkers->is_loading)
		walkers->wanted_runtimes |= runtimes;
	pthread_mutex_unlock(&walkers->lock);
}

bool walkers_are_loading(struct walkers *walkers)
{
	pthread_mutex_lock(&walkers->lock);

	bool is_loading = walkers->is_loading;

	pthread_mutex_unlock(&walkers->lock);
	return is_loading;
}

int walkers_open_flush(struct walkers *walkers)
{
	pthread_mutex_lock(&walkers->lock);

	int fd = bpf_iter_create(walkers->flush_link_fd);

	pthread_mutex_unlock(&walkers->lock);
	return fd;
}
