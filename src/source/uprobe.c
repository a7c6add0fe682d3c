/* uprobe:FILE:FUNCTION counts a function's calls. */
#include "base/alloc.h"
#include "source/exits.h"
#include "source/planner.h"

static int probe_in_file(struct planner *planner, size_t index, const char *pattern)
{
	auto_free(function_file) struct function_file *file = NULL;
	auto_vector function_list functions = { 0 };

	if (planner_open_file(planner, index, &file) < 0 ||
	    functions_find(file, pattern, &functions, planner->err) < 0)
		return -1;
	vector_for_each(function, &functions) {
		int arguments = planner_add_registers(planner, function->is_go);
		struct probe_site site = { function_entry(file, function),
					   .cookie = { .role = ROLE_COUNT,
						       .arguments = arguments } };

		if (arguments < 0 || planner_add_site(planner, index, site) < 0)
			return -1;
	}
	return 0;
}

int plan_uprobe(struct planner *planner)
{
	auto_mem char *name = xstrdup(planner->event->place);
	const char *pattern = split_at_colon(name);
	auto_vector file_indexes files = { 0 };

	if (!pattern || !*pattern)
		return error_usage(planner->err,
				   "bad probe '%s': write uprobe:FILE:FUNCTION, as in "
				   "uprobe:libc:getaddrinfo",
				   planner->event->requested);
	fields_add_arguments(&planner->fields, REGISTER_ARGUMENTS, true);
	if (planner_add_rules(planner) < 0 || planner_find_files(planner, name, &files) < 0)
		return -1;
	vector_for_each(index, &files) {
		if (probe_in_file(planner, *index, pattern) < 0)
			return -1;
	}
	planner->plan->settings.counted |= 1 << planner->index;
	return 0;
}

int list_uprobes(struct planner *planner, const char *place, name_list *names)
{
	auto_mem char *name = xstrdup(place);
	const char *pattern = split_at_colon(name) ?: "";
	auto_mem char *glob = is_glob(pattern) ? xstrdup(pattern) : xasprintf("*%s*", pattern);
	auto_vector file_indexes files = { 0 };
	auto_free(function_file) struct function_file *file = NULL;
	auto_vector function_list functions = { 0 };

	if (!*name)
		return error_usage(planner->err,
				   "name a file, as in 'bpfprof list uprobe:libc:*alloc'");
	if (planner_find_files(planner, name, &files) < 0 ||
	    planner_open_file(planner, files.items[0], &file) < 0)
		return -1;
	file->keeps_aliases = true;
	functions_match(file, glob, &functions);
	if (!functions.size && functions_find(file, pattern, &functions, planner->err) < 0)
		return -1;
	vector_for_each(function, &functions)
		vector_push(names, xasprintf("uprobe:%s:%s", name, function->name));
	return 0;
}
