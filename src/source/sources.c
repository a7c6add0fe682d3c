#include "source/sources.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/text.h"
#include "kernel/features.h"
#include "source/planner.h"
#include "target/command.h"
#include "target/targets_lookup.h"

#define auto_planner __attribute__((cleanup(planner_deinit)))

static int plan_tracepoint(struct planner *planner)
{
	const struct event *event = planner->event;

	/* The program on a probe from `perf probe` gets registers, and no record. */
	if (event->hook == HOOK_TRACEPOINT || event->hook == HOOK_SYSCALL) {
		auto_mem char *path = xasprintf("events/%s/format", event->place);

		path[strcspn(path, ":")] = '/';

		int fd = openat(catalog_tracefs(&planner->catalog), path, O_RDONLY | O_CLOEXEC);
		auto_fclose FILE *format = fd < 0 ? NULL : must_have(fdopen(fd, "r"));

		fields_add_format(&planner->fields, format, event->hook == HOOK_SYSCALL);
	}
	return planner_add_rules(planner);
}

static int plan_event(struct planner *planner)
{
	const struct event *event = planner->event;
	bool is_tracepoint = !event->source && event->place;
	bool has_fields = is_tracepoint || (event->source && event->source < SOURCE_LATENCY);

	if ((event->filter || event->weight) && !has_fields)
		return error_usage(planner->err,
				   "'%s' has no fields to %s by: that takes a tracepoint, or a "
				   "uprobe, usdt or kprobe event",
				   event->requested, event->filter ? "filter" : "weigh");
	switch (event->source) {
	case SOURCE_UPROBE:
		return plan_uprobe(planner);
	case SOURCE_USDT:
		return plan_usdt(planner);
	case SOURCE_KPROBE:
		return plan_kprobe(planner);
	case SOURCE_LATENCY:
		return plan_latency(planner);
	case SOURCE_ALLOC:
	case SOURCE_LIVE:
		return plan_heap(planner);
	default:
		return event->filter || event->weight ? plan_tracepoint(planner) : 0;
	}
}

static bool has_data_address(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (event->hook != HOOK_OVERFLOW)
		return false;
	if (attr->type != PERF_TYPE_SOFTWARE)
		return attr->type == PERF_TYPE_BREAKPOINT ||
		       (attr->precise_ip && !event->max_precise);
	return attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
	       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
	       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ||
	       attr->config == PERF_COUNT_SW_ALIGNMENT_FAULTS;
}

static int note_roles(struct planner *planner, event_list *events)
{
	struct probe_settings *settings = &planner->plan->settings;

	for (size_t i = 0; i < events->size; i++) {
		struct event *event = &events->items[i];
		uint8_t *role = event->source == SOURCE_ALLOC  ? &settings->alloc_event
				: event->source == SOURCE_LIVE ? &settings->live_event
							       : &settings->wakeup_event;

		if (event->source >= SOURCE_ALLOC && take_leaving(*role, i + 1))
			return error_usage(planner->err,
					   "the event '%s' is given twice: give it once",
					   event->desc.base);
		if (planner->options->data && has_data_address(event)) {
			event->attr.sample_type |= PERF_SAMPLE_ADDR;
			settings->with_data |= 1 << i;
		}
	}
	if (planner->options->data && !settings->with_data)
		return error_usage(
			planner->err,
			"none of the events has a data address: give -e page-faults, or a "
			"precise event of loads or stores");
	settings->min_latency_ns = planner->options->min_latency_ns;
	return 0;
}

static void choose_processes(struct planner *planner, const struct targets *targets)
{
	const struct target_options *chosen = targets_options(targets);

	vector_for_each(pid, targets_processes(targets))
		vector_push(&planner->pids, *pid);
	vector_for_each(tid, &chosen->tids)
		vector_push(&planner->pids, lookup_process_of(*tid) ?: *tid);
	if (targets_already_running(targets))
		return;
	planner->launched = chosen;
	vector_push(&planner->pids, command_pid(targets_command(targets)));
}

/*
 * Probes for every process are in a command's children from their start. That is only for files
 * that no bystander runs.
 */
static void settle_files(struct planner *planner)
{
	typeof(planner->plan->files) *files = &planner->plan->files;

	vector_for_each(file, files) {
		if (!file->sites.size ||
		    (planner->launched && file->pids.size &&
		     !is_mapped_by_others(file->inode, planner->pids.items[0])))
			file->pids.size = 0;
	}
}

static bool has_return_probes(const struct probe_plan *plan)
{
	vector_for_each(file, &plan->files) {
		vector_for_each(site, &file->sites) {
			if (site->cookie.flags & PROBE_AFTER_RETURN)
				return true;
		}
	}
	return false;
}

static int check_return_probes(const struct planner *planner)
{
	bool may_be_confined = !planner->pids.size;

	if (!ARCH_X86_64 || !has_return_probes(planner->plan) ||
	    !kernel_filters_return_probes(kernel_version_running()))
		return 0;
	vector_for_each(pid, &planner->pids)
		may_be_confined |= lookup_has_seccomp(*pid);
	if (!may_be_confined)
		return 0;
	return error_set(planner->err, ENOTSUP,
			 "on this kernel a return probe kills a process that has a seccomp filter, "
			 "as those in containers do: upgrade to Linux 6.12.14, 6.13.3 or later, or "
			 "give -p with processes that have none");
}

static bool needs_plan(const event_list *events, const struct source_options *options)
{
	vector_for_each(event, events) {
		if (event->source || event->filter || event->weight)
			return true;
	}
	return options->data;
}

static struct planner planner_new(const struct source_options *options, struct error *err)
{
	return (struct planner){ .plan = xcalloc(1, sizeof(struct probe_plan)),
				 .options = options,
				 .catalog = catalog_of_this_machine(),
				 .err = err };
}

int sources_plan(event_list *events, const struct source_options *options,
		 const struct targets *targets, struct probe_plan **ret, struct error *err)
{
	if (!needs_plan(events, options))
		return 0;

	auto_planner struct planner planner = planner_new(options, err);

	if (note_roles(&planner, events) < 0)
		return -1;
	choose_processes(&planner, targets);
	for (; planner.index < events->size; planner.index++) {
		planner.event = &events->items[planner.index];
		planner.fields.list.size = planner.fields.used_arguments = 0;
		if (plan_event(&planner) < 0)
			return -1;
	}
	if (check_return_probes(&planner) < 0)
		return -1;
	settle_files(&planner);
	*ret = take(planner.plan);
	return 0;
}

static const struct lister {
	const char *source;
	int (*list)(struct planner *planner, const char *place, name_list *names);
} listers[] = { { "uprobe", list_uprobes }, { "usdt", list_usdts }, { "kprobe", list_kprobes } };

static const struct lister *lister_for(const char *pattern)
{
	for (size_t i = 0; i < ARRAY_SIZE(listers); i++) {
		if (starts_with(pattern, listers[i].source) &&
		    strcspn(pattern, ":") == strlen(listers[i].source))
			return &listers[i];
	}
	return NULL;
}

bool sources_can_list(const char *pattern)
{
	return lister_for(pattern);
}

static int by_name(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

int sources_list(const char *pattern, name_list *names, struct error *err)
{
	auto_planner struct planner planner = planner_new(NULL, err);
	const char *colon = strchr(pattern, ':');
	int result = lister_for(pattern)->list(&planner, colon ? colon + 1 : "", names);

	vector_sort(names, by_name);
	return result;
}
