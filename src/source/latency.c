/* latency:PLACE times the calls of a function, in a program or the kernel, or of a system call. */
#include "base/alloc.h"
#include "base/text.h"
#include "event/tracefs.h"
#include "source/exits.h"
#include "source/planner.h"

#define MOST_TIMED_FUNCTIONS 1000

static int add_exits(struct planner *planner, size_t file, const offset_list *offsets,
		     uint8_t flags)
{
	vector_for_each(offset, offsets) {
		if (planner_add_site(planner, file,
				     (struct probe_site){ *offset, .cookie = { .role = ROLE_RETURN,
									       .flags = flags } }) <
		    0)
			return -1;
	}
	return 0;
}

/* Returns why the function cannot be timed in *obstacle, which is otherwise left alone. */
static int time_function(struct planner *planner, size_t index, const struct function_file *file,
			 const struct function *function, char **obstacle)
{
	auto_function_exits struct function_exits exits = { 0 };
	uint8_t flags = function->is_go ? PROBE_IN_GO : 0;
	uint64_t entry = function_entry(file, function);

	if (!function_find_exits(file, function, &exits))
		*obstacle = xasprintf("its instructions cannot all be read");
	else if (!exits.returns.size && !exits.safe_jumps.size)
		*obstacle = exits.unseen ? xasprintf("it ends by jumping to %s", exits.unseen)
					 : xstrdup("it never returns by itself");
	/* Two probes on one instruction run in no known order. */
	for (size_t i = 0; !*obstacle && i < exits.returns.size; i++)
		*obstacle = exits.returns.items[i] == entry ? xstrdup("it returns at once") : NULL;
	if (*obstacle)
		return 0;
	if (exits.unseen && !is_glob(planner->event->place))
		note("%s may end by jumping to %s, and those calls count as lost (no-return): time "
		     "its caller to have them too",
		     function->name, exits.unseen);
	return add_exits(planner, index, &exits.returns, flags)
		       ?: add_exits(planner, index, &exits.safe_jumps, flags | PROBE_AFTER_RETURN)
		       ?: planner_add_site(
				  planner, index,
				  (struct probe_site){
					  entry,
					  .cookie = { .role = ROLE_CALL,
						      .flags = flags | (exits.loops ? PROBE_IS_LOOP_HEAD : 0) } });
}

static int time_in_file(struct planner *planner, size_t index, const char *pattern)
{
	auto_free(function_file) struct function_file *file = NULL;
	auto_vector function_list functions = { 0 };
	size_t skipped = 0;

	if (planner_open_file(planner, index, &file) < 0 ||
	    functions_find(file, pattern, &functions, planner->err) < 0)
		return -1;
	if (functions.size > MOST_TIMED_FUNCTIONS)
		return error_usage(planner->err, "'%s' names %zu functions: time at most %d",
				   pattern, functions.size, MOST_TIMED_FUNCTIONS);
	vector_for_each(function, &functions) {
		auto_mem char *obstacle = NULL;

		if (time_function(planner, index, file, function, &obstacle) < 0)
			return -1;
		if (obstacle && ++skipped == functions.size)
			return error_usage(
				planner->err,
				"cannot time %s, since %s: time its caller or its callee",
				function->name, obstacle);
		if (obstacle && skipped == 1)
			note("%s, and maybe others, are not timed, since %s", function->name,
			     obstacle);
	}
	return 0;
}

static int time_in_program(struct planner *planner, const char *name, const char *pattern)
{
	auto_vector file_indexes files = { 0 };

	if (planner_find_files(planner, name, &files) < 0)
		return -1;
	vector_for_each(index, &files) {
		if (time_in_file(planner, *index, pattern) < 0)
			return -1;
	}
	return 0;
}

static int add_syscall_site(struct planner *planner, const char *name, enum probe_role role)
{
	auto_mem char *tracepoint =
		xasprintf("syscalls:sys_%s_%s", role == ROLE_CALL ? "enter" : "exit", name);
	struct kernel_site site = { .cookie = { .event = planner->index, .role = role } };
	enum event_hook hook;

	if (tracefs_describe(catalog_tracefs(&planner->catalog), tracepoint, &site.tracepoint,
			     &hook, planner->err) < 0)
		return -1;
	vector_push(&planner->plan->kernel_sites, site);
	return 0;
}

static bool is_syscall(struct planner *planner, const char *name)
{
	auto_mem char *pattern = xasprintf("sys_enter_%s", name);
	auto_names name_list found =
		tracefs_match(catalog_tracefs(&planner->catalog), "syscalls", pattern);

	return found.size && !is_glob(name);
}

/* The ends come first, or a call could begin that has none. */
int plan_latency(struct planner *planner)
{
	const char *place = planner->event->place;
	auto_mem char *first =
		xstrdup(starts_with(place, "uprobe:") ? strchr(place, ':') + 1 : place);
	const char *rest = split_at_colon(first), *name = rest ?: first;

	if (!*name || (!rest && strpbrk(first, ":/")))
		return error_usage(
			planner->err,
			"bad place '%s' to time: write FILE:FUNCTION, a system call or a "
			"kernel function",
			place);
	planner->plan->settings.timed |= 1 << planner->index;
	if ((!rest || !strcmp(first, "syscall")) && is_syscall(planner, name))
		return add_syscall_site(planner, name, ROLE_RETURN)
			       ?: add_syscall_site(planner, name, ROLE_CALL);
	if (rest && !strcmp(first, "syscall"))
		return error_usage(
			planner->err,
			"there is no system call '%s': run as root, and see 'bpfprof list "
			"sys_enter_'",
			name);
	if (rest && strcmp(first, "kprobe"))
		return time_in_program(planner, first, name);
	return plan_kernel_functions(planner, name, ROLE_RETURN)
		       ?: plan_kernel_functions(planner, name, ROLE_CALL);
}
