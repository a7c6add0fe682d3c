#include "loader/scheduler_hooks.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "kernel/features.h"
#include "settings.h"

#include <sampler.skel.h>

void scheduler_hooks_enable(struct sampler_bpf *skeleton)
{
	bpf_program__set_autoload(skeleton->progs.blocked_fork, true);
	bpf_program__set_autoload(skeleton->progs.blocked_wakeup, true);
	bpf_program__set_autoload(skeleton->progs.blocked_switch, true);
	bpf_program__set_autoload(skeleton->progs.blocked_resume, true);
	if (!kernel_has(KERNEL_SCHED_EXIT_TP))
		bpf_program__set_type(skeleton->progs.blocked_resume, BPF_PROG_TYPE_KPROBE);
}

static struct bpf_link *attach_resume(const struct bpf_program *program)
{
	/* Compilers rename a static function whose arguments they have changed. */
	static const char *const names[] = { "finish_task_switch.isra.0", "finish_task_switch",
					     "finish_task_switch.constprop.0" };
	struct bpf_link *link = NULL;

	if (bpf_program__type(program) != BPF_PROG_TYPE_KPROBE)
		return bpf_program__attach(program);
	/* Without this PMU libbpf would define a probe in tracefs, which can outlive us. */
	if (access("/sys/bus/event_source/devices/kprobe", F_OK))
		return NULL;
	for (size_t i = 0; !link && i < ARRAY_SIZE(names); i++)
		link = bpf_program__attach_kprobe(program, false, names[i]);
	return link;
}

int scheduler_hooks_attach(struct sampler_bpf *skeleton, struct error *err)
{
	typeof(skeleton->links) *links = &skeleton->links;

	links->blocked_resume = attach_resume(skeleton->progs.blocked_resume);
	if (!links->blocked_resume)
		return error_set(err, errno,
				 "cannot see threads resume (%s): off-CPU time needs Linux 6.16, "
				 "or root and a kernel with CONFIG_KPROBE_EVENTS=y",
				 strerror(errno));
	links->blocked_fork = bpf_program__attach(skeleton->progs.blocked_fork);
	links->blocked_wakeup = bpf_program__attach(skeleton->progs.blocked_wakeup);
	links->blocked_switch = bpf_program__attach(skeleton->progs.blocked_switch);
	if (!links->blocked_fork || !links->blocked_wakeup || !links->blocked_switch)
		return error_from_errno(err, "cannot follow the scheduler for off-CPU time");
	return 0;
}
