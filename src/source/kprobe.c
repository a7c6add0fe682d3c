/* kprobe:FUNCTION counts a kernel function's calls. */
#include <errno.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"
#include "source/planner.h"

/* Removing one takes the kernel tens of milliseconds. */
#define MOST_KERNEL_FUNCTIONS 128

static bool is_entry(const char *name)
{
	return !starts_with(name, "__pfx_") && !strstr(name, ".cold") && !strstr(name, ".part.") &&
	       !starts_with(name, "bpf_prog_") && !strchr("$.", name[0]);
}

/* A compiler's copy, such as "name.isra.0", goes by the function's name too. */
static void find_kernel_functions(const char *pattern, struct intern *found)
{
	auto_fclose FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[640], type, name[512];

	while (symbols && fgets(line, sizeof(line), symbols)) {
		if (sscanf(line, "%*s %c %511s", &type, name) != 2 || !strchr("tTW", type) ||
		    !is_entry(name))
			continue;

		auto_mem char *stem = xstrndup(name, strcspn(name, "."));

		if (!fnmatch(pattern, stem, 0) || !strcmp(pattern, name))
			intern_add_string(found, name);
	}
}

static int refuse_unknown(struct planner *planner, const char *pattern)
{
	auto_intern struct intern all = { 0 };
	auto_vector VECTOR(const char *) names = { 0 };

	find_kernel_functions("*", &all);
	for (uint32_t i = 0; i < all.count; i++)
		vector_push(&names, intern_string(&all, i));

	auto_mem char *advice = suggest_few(pattern, names.items, names.size);

	return error_usage(planner->err,
			   "the kernel has no function '%s': %s'bpfprof list kprobe:PATTERN' shows "
			   "those that were not inlined",
			   pattern, advice);
}

int plan_kernel_functions(struct planner *planner, const char *pattern, enum probe_role role)
{
	auto_intern struct intern found = { 0 };
	int arguments = planner_add_registers(planner, false);

	if (arguments < 0)
		return -1;
	find_kernel_functions(pattern, &found);
	if (!found.count)
		return refuse_unknown(planner, pattern);
	if (found.count > MOST_KERNEL_FUNCTIONS)
		return error_usage(planner->err, "'%s' names %u kernel functions: name at most %d",
				   pattern, found.count, MOST_KERNEL_FUNCTIONS);
	/* Without this PMU libbpf would define a probe in tracefs, which can outlive us. */
	if (!catalog_pmu_named(&planner->catalog, "kprobe"))
		return error_set(planner->err, ENOSYS,
				 "this kernel has no kprobes for '%s': use one with "
				 "CONFIG_KPROBE_EVENTS=y, or a tracepoint",
				 pattern);
	for (uint32_t i = 0; i < found.count; i++)
		vector_push(&planner->plan->kernel_sites,
			    (struct kernel_site){ xstrdup(intern_string(&found, i)),
						  .is_optional = found.count > 1,
						  .cookie = { .event = planner->index,
							      .role = role,
							      .arguments = arguments } });
	return 0;
}

int plan_kprobe(struct planner *planner)
{
	if (!*planner->event->place)
		return error_usage(planner->err, "bad probe '%s': write kprobe:FUNCTION",
				   planner->event->requested);
	fields_add_arguments(&planner->fields, REGISTER_ARGUMENTS, false);
	planner->plan->settings.counted |= 1 << planner->index;
	return planner_add_rules(planner)
		       ?: plan_kernel_functions(planner, planner->event->place, ROLE_COUNT);
}

int list_kprobes(struct planner *planner, const char *place, name_list *names)
{
	auto_mem char *glob = is_glob(place) ? xstrdup(place) : xasprintf("*%s*", place);
	auto_intern struct intern found = { 0 };

	find_kernel_functions(glob, &found);
	for (uint32_t i = 0; i < found.count; i++)
		vector_push(names, xasprintf("kprobe:%s", intern_string(&found, i)));
	return found.count ? 0 : refuse_unknown(planner, place);
}
