#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "event/machine.h"
#include "kernel/features.h"
#include "loader/sampler_maps.h"
#include "loader/scheduler_hooks.h"
#include "loader/skeleton.h"

#include <sampler.skel.h>

#define DEBUG_VARIABLE "BPFPROF_DEBUG_BPF"
/* Tests cannot run four million binaries to see their numbers used again. */
#define FILE_NUMBERS_VARIABLE "BPFPROF_DEBUG_FILE_NUMBERS"

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

int sampler_check_machine(struct error *err)
{
	struct kernel_features features = kernel_features_probe(KERNEL_FOR_SAMPLING);

	if (kernel_features_require(&features, KERNEL_FOR_SAMPLING, "sampling", err) < 0)
		return -1;
	if (!has_capability(CAP_SYS_ADMIN) &&
	    !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return error_set(err, EPERM,
				 "too little privilege to load BPF programs: run as root (sudo), "
				 "or grant CAP_BPF and CAP_PERFMON");
	if (access(KERNEL_BTF_PATH, R_OK))
		return error_set(err, ENOENT,
				 "the kernel's BTF is missing (" KERNEL_BTF_PATH
				 "): use a kernel built "
				 "with CONFIG_DEBUG_INFO_BTF=y, and in a container mount /sys");
	return 0;
}

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list args)
{
	return level <= LIBBPF_INFO && getenv(DEBUG_VARIABLE) ? vfprintf(stderr, format, args) : 0;
}

static int explain_failure(int code, struct error *err)
{
	if (code == EPERM)
		return error_set(
			err, code,
			"the kernel does not let us load BPF programs: run as the host's "
			"root, outside any user namespace or seccomp filter that forbids it");
	if (code == ENOMEM)
		return error_set(
			err, code,
			"not enough memory for the kernel maps: give a smaller --max-memory");
	return error_set(err, code,
			 "the kernel refused our BPF programs (%s). Lockdown does that; otherwise "
			 "please report it, with `uname -a` and the output under " DEBUG_VARIABLE
			 "=1",
			 strerror(code));
}

static enum walker walker_for(enum call_graph call_graph)
{
	return call_graph == CALL_GRAPH_NO   ? WALKER_NONE
	       : call_graph == CALL_GRAPH_FP ? WALKER_FRAME_POINTER
					     : WALKER_RULES;
}

static bool lists_tasks(const struct target_filter *filter)
{
	return filter->pid_count || filter->tid_count || filter->command;
}

static int plan_memory(struct sampler *sampler, const struct sampler_options *options,
		       struct error *err)
{
	struct memory_needs needs = {
		.budget = options->max_memory,
		.cpu_state_bytes = (size_t)sampler->state_count *
				   bpf_map__value_size(sampler->skeleton->maps.cpus),
		.sampled_cpus = options->sampled_cpus,
		.whole_machine = !lists_tasks(options->filter),
	};

	vector_for_each(event, options->events) {
		needs.samples_per_cpu_second += event_expected_rate(event);
		needs.uses_rules |= walker_for(event->call_graph) == WALKER_RULES;
	}
	return memory_plan_make(&needs, &sampler->plan, err);
}

static uint64_t cgroup_id(int fd)
{
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) ? status.st_ino : 0;
}

static bool counts_blocked(const struct event *event)
{
	return event->hook == HOOK_SWITCH || event->adds_blocked;
}

static uint32_t file_numbers(void)
{
	uint64_t count;

	if (!parse_unsigned(getenv(FILE_NUMBERS_VARIABLE) ?: "", &count) || count < 4)
		count = FILE_LIMIT;
	return MIN(count, FILE_LIMIT - FILE_FIRST) / 2 * 2;
}

static bool has_own_program(const struct event *event)
{
	return event->hook != HOOK_SWITCH && event->hook != HOOK_SOURCE;
}

static bool is_probe(const struct event *event)
{
	return event->hook == HOOK_KPROBE || event->hook == HOOK_UPROBE;
}

/* A clock ticks on while a CPU idles. Whatever else occurs in the idle task is work. */
static enum idle_samples idle_samples_of(const struct event *event,
					 const struct sampler_options *options)
{
	if (options->keep_idle)
		return IDLE_KEPT;
	if (event->attr.exclude_idle || options->filter->by_uid || options->filter->comm ||
	    options->filter->cgroup_name)
		return IDLE_DROPPED;
	return event_is_clock(event) ? IDLE_INTERRUPTS_KEPT : IDLE_KEPT;
}

/*
 * The kernel runs one overflow's program at a time on a CPU. Any other kind may be interrupted by
 * another, and a uprobe's may be preempted by itself.
 */
static uint32_t nested_levels(const event_list *events)
{
	uint32_t overflows = 0, others = 0;

	vector_for_each(event, events) {
		overflows |= event->hook == HOOK_OVERFLOW;
		others += (event->hook != HOOK_OVERFLOW && event->hook != HOOK_SWITCH) +
			  (event->hook == HOOK_UPROBE || event->hook == HOOK_SOURCE);
	}
	return MIN(MAX(overflows + others, 1) - 1, MAX_NESTED_LEVELS);
}

static void fill_settings(struct sampler_settings *settings, const struct sampler *sampler,
			  const struct sampler_options *options)
{
	const struct target_filter *filter = options->filter;

	*settings = (struct sampler_settings){
		.quantum_ns = options->quantum_ns,
		.cmdline = options->cmdline,
		.cpu_count = sampler->cpu_count,
		.buffer_bytes = sampler->plan.buffer_bytes,
		.row_mask = sampler->plan.rule_rows - 1,
		.page_shift = __builtin_ctz(getpagesize()),
		.kernel_frames = MIN(machine_max_stack(), MAX_KERNEL_FRAMES),
		.file_numbers = file_numbers(),
		.runtimes = options->runtimes,
		.nested_levels = nested_levels(options->events),
		.first_nested_state =
			sampler->state_count - nested_levels(options->events) * sampler->cpu_count,
		.uid = filter->uid,
		.by_uid = filter->by_uid,
		.cgroup = cgroup_id(filter->cgroup_fd),
		.blocked_by_task = lists_tasks(filter),
		.from_exec = filter->command,
		.keep_idle = options->keep_idle,
		.may_read_user = kernel_has(KERNEL_SAFE_USER_READS),
	};
	settings->hash_seed = monotonic_ns();
	snprintf((char *)settings->comm, sizeof(settings->comm), "%s", filter->comm ?: "");
	snprintf((char *)settings->cgroup_name, sizeof(settings->cgroup_name), "%s",
		 filter->cgroup_name ?: "");
	for (size_t i = 0; i < options->events->size; i++) {
		const struct event *event = &options->events->items[i];

		settings->events[i] = (struct event_settings){
			.period = event->attr.freq ? 0 : event->attr.sample_period,
			.interval_ns =
				event->attr.freq ? NS_PER_SECOND / event->attr.sample_freq : 0,
			.by_task = event->hook == HOOK_OVERFLOW && !event->on_every_cpu
					   ? filter->counters_see_all_tasks
					   : lists_tasks(filter),
			.is_syscall = event->hook == HOOK_SYSCALL || event->hook == HOOK_UPROBE,
			.max_stack = MIN(event->max_stack, MAX_USER_FRAMES),
			.walker = walker_for(event->call_graph),
			.kernel_stack = event->kernel_stack,
			.timed = event->timed,
			.drop_user = event->drop_user,
			.drop_kernel = event->drop_kernel,
			.is_hardware = event_is_hardware(event),
			.pmu_excludes = event_is_hardware(event) &&
					(event->attr.exclude_user || event->attr.exclude_kernel),
			.is_paced = event_is_paced(event),
			.idle = idle_samples_of(event, options),
		};
		settings->walkers |= 1 << walker_for(event->call_graph);
		if (counts_blocked(event)) {
			settings->tracks_blocked = true;
			settings->blocked_event = i;
		}
	}
}

static struct bpf_program *program_of(const struct sampler *sampler, const event_list *events,
				      size_t event)
{
	const struct event *source = &events->items[event];
	const char *type = source->hook == HOOK_OVERFLOW ? ""
			   : is_probe(source)		 ? "probe_"
							 : "trace_";
	auto_mem char *name = xasprintf("bpfprof_%s%zu", type, event);

	return bpf_object__find_program_by_name(sampler->skeleton->obj, name);
}

static void configure(struct sampler *sampler, const struct sampler_options *options)
{
	struct sampler_bpf *skeleton = sampler->skeleton;

	fill_settings(&skeleton->rodata->settings, sampler, options);
	bpf_map__set_max_entries(skeleton->maps.cpus, sampler->state_count);
	bpf_map__set_value_size(skeleton->maps.buffers, sampler->plan.buffer_bytes + BUFFER_SLACK);
	bpf_map__set_value_size(skeleton->maps.rules,
				roundup(memory_plan_rule_bytes(&sampler->plan), 8));
	bpf_map__set_max_entries(skeleton->maps.files, FILE_TABLE_ENTRIES);
	bpf_map__set_max_entries(skeleton->maps.targets,
				 options->filter->pid_count + options->filter->tid_count + 1);
	bpf_map__set_max_entries(skeleton->maps.wakeups, getpagesize());

	for (size_t event = 0; event < sampler->event_count; event++) {
		struct bpf_program *program = program_of(sampler, options->events, event);

		bpf_program__set_autoload(program, has_own_program(&options->events->items[event]));
		if (skeleton->rodata->settings.events[event].by_task)
			bpf_program__set_autoload(skeleton->progs.follow_child, true);
	}
	if (skeleton->rodata->settings.tracks_blocked) {
		scheduler_hooks_enable(skeleton);
		if (lists_tasks(options->filter))
			bpf_program__set_autoload(skeleton->progs.follow_child, true);
	} else {
		bpf_map__set_autocreate(skeleton->maps.remote_pages, false);
	}
	skeleton->bss->control.files_limit = skeleton->rodata->settings.file_numbers;
	probe_hooks_enable(skeleton, options->probes);
	walkers_init(&sampler->walkers, skeleton, options->events, sampler->btf_fd);
}

static int share_map(const struct bpf_map *map, struct shared_map *shared)
{
	size_t value_size = bpf_map__value_size(map), size = value_size * bpf_map__max_entries(map);
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (bytes == MAP_FAILED)
		return -1;
	*shared = (struct shared_map){ bytes, value_size, size };
	/* They hold pieces of other programs' stacks, and a child reads what others control. */
	return madvise(bytes, size, MADV_DONTDUMP) ?: madvise(bytes, size, MADV_DONTFORK);
}

static int ignore_wakeup(void *context __attribute__((unused)), void *data __attribute__((unused)),
			 size_t size __attribute__((unused)))
{
	return 0;
}

/* Failures leave their cause in errno. */
static int connect_maps(struct sampler *sampler, const event_list *events)
{
	struct sampler_bpf *skeleton = sampler->skeleton;

	for (size_t event = 0; event < sampler->event_count; event++)
		sampler->program_fds[event] = bpf_program__fd(program_of(sampler, events, event));
	sampler->inspect_fd = bpf_program__fd(skeleton->progs.inspect_self);
	sampler->files_fd = bpf_map__fd(skeleton->maps.files);
	sampler->label_sources_fd = bpf_map__fd(skeleton->maps.label_sources);
	sampler->control = &skeleton->bss->control;
	sampler->inspection = &skeleton->bss->inspection;
	sampler->runtime_tables = &skeleton->bss->runtime_tables;
	sampler->wakeups =
		ring_buffer__new(bpf_map__fd(skeleton->maps.wakeups), ignore_wakeup, NULL, NULL);
	if (!sampler->wakeups || share_map(skeleton->maps.cpus, &sampler->cpus) ||
	    share_map(skeleton->maps.buffers, &sampler->buffers))
		return -1;
	for (uint32_t state = 0; state < sampler->state_count; state++)
		sampler_counters(sampler, state)->index = state;
	return share_map(skeleton->maps.rules, &sampler->rules);
}

static int list_tasks(int map_fd, const pid_t *ids, size_t count, uint32_t kind)
{
	for (size_t i = 0; i < count; i++) {
		if (bpf_map_update_elem(map_fd, &(uint32_t){ ids[i] | kind }, &(uint8_t){ 0 },
					BPF_ANY))
			return -1;
	}
	return 0;
}

static int install_filter(struct sampler *sampler, const struct target_filter *filter)
{
	struct sampler_bpf *skeleton = sampler->skeleton;
	int tasks = bpf_map__fd(skeleton->maps.targets);

	for (uint32_t cpu = 0; filter->cpus->size && cpu < sampler->cpu_count; cpu++) {
		uint32_t switching = state_index(SWITCHING_STATES, cpu, sampler->cpu_count);
		bool excluded = !cpu_list_has(filter->cpus, cpu);

		sampler_counters(sampler, cpu)->not_a_target = excluded;
		if (skeleton->rodata->settings.tracks_blocked)
			sampler_counters(sampler, switching)->not_a_target = excluded;
	}
	if (!bpf_program__autoload(skeleton->progs.follow_child))
		return 0;
	if (list_tasks(tasks, filter->pids, filter->pid_count, 0) < 0 ||
	    list_tasks(tasks, filter->tids, filter->tid_count, TARGET_IS_THREAD) < 0 ||
	    list_tasks(tasks, &filter->command, filter->command != 0, 0) < 0)
		return -1;
	skeleton->links.follow_child = bpf_program__attach(skeleton->progs.follow_child);
	return skeleton->links.follow_child ? 0 : -1;
}

/* The program joins the tracepoint itself, so one idle perf event, on any CPU, is enough to hold
 * it. */
static int attach_tracepoints(struct sampler *sampler, const event_list *events, struct error *err)
{
	for (size_t i = 0; i < events->size; i++) {
		const struct event *event = &events->items[i];
		struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
						.size = sizeof(attr),
						.config = event->attr.config,
						.disabled = true };

		if (event->hook == HOOK_OVERFLOW || !has_own_program(event))
			continue;

		int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

		if (fd >= 0)
			vector_push(&sampler->tracepoint_fds, fd);
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, sampler->program_fds[i]))
			return error_set(
				err, errno,
				"the kernel runs no BPF program on '%s' (%s): count it with 'bpfprof stat', or choose another event",
				event->name, strerror(errno));
	}
	return 0;
}

/* The programs read the kernel's tree of mappings by themselves, so see that they do it right. */
static bool finds_our_mappings(struct sampler *sampler)
{
	const struct shared_map *known[] = { &sampler->cpus, &sampler->buffers, &sampler->rules };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		uintptr_t start = (uintptr_t)known[i]->bytes;

		if (!sampler_inspect(sampler, known[i]->bytes + known[i]->size / 2) ||
		    sampler->inspection->start != start || sampler->inspection->offset ||
		    sampler->inspection->end != start + roundup(known[i]->size, getpagesize()))
			return false;
	}
	return true;
}

int sampler_load(const struct sampler_options *options, struct sampler **ret, struct error *err)
{
	auto_free(sampler) struct sampler *sampler = xcalloc(1, sizeof(*sampler));
	auto_vector cpu_list present = { 0 };
	unsigned int blocked_events = 0;

	sampler->btf_fd = -1;
	libbpf_set_print(print_if_debugging);
	if (machine_present_cpus(&present, err) < 0)
		return -1;
	/* Not the possible CPUs: a small virtual machine may claim hundreds of those. */
	sampler->cpu_count = present.items[present.size - 1] + 1;
	sampler->event_count = options->events->size;
	vector_for_each(event, options->events)
		blocked_events += counts_blocked(event);
	if (blocked_events > 1)
		return error_usage(
			err,
			"blocked time can go to one event only: give one of --wall, which includes it, and --off-cpu");

	struct kernel_features features =
		kernel_features_probe(blocked_events * KERNEL_FOR_OFF_CPU);

	if (blocked_events &&
	    kernel_features_require(&features, KERNEL_FOR_OFF_CPU, "off-CPU time", err) < 0)
		return -1;
	sampler->state_count = state_index(SWITCHING_STATES, blocked_events * sampler->cpu_count,
					   sampler->cpu_count);
	sampler->state_count += nested_levels(options->events) * sampler->cpu_count;
	sampler->btf_fd = skeleton_open_btf();
	sampler->skeleton = skeleton_open(sampler->btf_fd, options->runtimes);
	if (!sampler->skeleton)
		return explain_failure(errno, err);
	if (plan_memory(sampler, options, err) < 0)
		return -1;
	configure(sampler, options);
	if (sampler_bpf__load(sampler->skeleton) ||
	    walkers_install(&sampler->walkers, sampler->skeleton))
		return explain_failure(errno, err);
	if (connect_maps(sampler, options->events) < 0)
		return error_from_errno(err, "cannot share the kernel maps");
	if (!finds_our_mappings(sampler))
		return error_set(
			err, ENOSYS,
			"this kernel keeps mappings in a way that bpfprof does not know, so "
			"names would be wrong: upgrade bpfprof, or report it with `uname -a`");
	if (install_filter(sampler, options->filter) < 0)
		return error_from_errno(err, "cannot tell the kernel which tasks to sample");
	if (attach_tracepoints(sampler, options->events, err) < 0 ||
	    (blocked_events && scheduler_hooks_attach(sampler->skeleton, err) < 0) ||
	    probe_hooks_attach(sampler->skeleton, options->probes, &sampler->probes, err) < 0)
		return -1;
	*ret = take(sampler);
	return 0;
}

struct probe_hooks *sampler_probes(const struct sampler *sampler)
{
	return sampler->probes;
}

static void unshare_map(const struct shared_map *shared)
{
	if (shared->bytes)
		munmap(shared->bytes, shared->size);
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	probe_hooks_free(sampler->probes);
	walkers_deinit(&sampler->walkers);
	vector_for_each(fd, &sampler->tracepoint_fds)
		close(*fd);
	vector_deinit(&sampler->tracepoint_fds);
	unshare_map(&sampler->cpus);
	unshare_map(&sampler->buffers);
	unshare_map(&sampler->rules);
	ring_buffer__free(sampler->wakeups);
	sampler_bpf__destroy(sampler->skeleton);
	cleanup_fd(&sampler->btf_fd);
	free(sampler);
}
