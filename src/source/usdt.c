/* usdt:FILE:PROVIDER:NAME counts the hits of a static probe. */
#include <fnmatch.h>

#include "base/alloc.h"
#include "source/planner.h"
#include "source/usdt_notes.h"

static char *full_name(const struct usdt_note *note)
{
	return xasprintf("%s:%s", note->provider, note->name);
}

/* The provider may be left out. */
static bool is_named(const struct usdt_note *note, const char *pattern)
{
	auto_mem char *name = full_name(note);

	return !fnmatch(pattern, strchr(pattern, ':') ? name : note->name, 0);
}

static int refuse_unknown(struct planner *planner, const struct usdt_notes *notes, const char *path,
			  const char *pattern)
{
	auto_names name_list names = { 0 };

	if (!notes->list.size)
		return error_usage(
			planner->err,
			"%s has no static probes: build it with them, or use uprobe:", path);
	vector_for_each(note, &notes->list)
		vector_push(&names, strchr(pattern, ':') ? full_name(note) : xstrdup(note->name));

	auto_mem const char **choices = xcalloc(names.size, sizeof(*choices));

	for (size_t i = 0; i < names.size; i++)
		choices[i] = names.items[i];

	auto_mem char *advice = suggest_few(pattern, choices, names.size);

	return error_usage(planner->err,
			   "%s has no static probe '%s': %s'bpfprof list usdt:%s' shows them", path,
			   pattern, advice, path);
}

static int probe_note(struct planner *planner, size_t file, const struct usdt_note *note,
		      const struct variables *variables)
{
	struct argument_list list;
	unsigned int count = usdt_parse_arguments(note, variables, &list);

	for (unsigned int i = 0; i < MAX_PROBE_ARGUMENTS; i++) {
		if (!(planner->fields.used_arguments >> i & 1))
			list.arguments[i] = (struct operand){ 0 };
		else if (i >= count)
			return error_usage(planner->err, "%s:%s has no arg%u: it has %u arguments",
					   note->provider, note->name, i + 1, count);
		else if (!list.arguments[i].kind)
			return error_usage(
				planner->err,
				"arg%u of %s:%s is kept in a way that bpfprof cannot read "
				"(%.200s): use another",
				i + 1, note->provider, note->name, note->arguments);
	}

	int arguments = planner_add_arguments(planner, &list);
	struct probe_site site = { note->offset, note->semaphore,
				   .cookie = { .role = ROLE_COUNT, .arguments = arguments } };

	return arguments < 0 ? -1 : planner_add_site(planner, file, site);
}

static struct usdt_notes notes_of(const struct probed_file *file)
{
	auto_free(elf_file) struct elf_file *elf = elf_file_new(file->fd);

	return elf && elf->is_64_bit ? usdt_notes_read(elf) : (struct usdt_notes){ 0 };
}

static int probe_in_file(struct planner *planner, size_t index, const char *pattern)
{
	const struct probed_file *file = &planner->plan->files.items[index];
	auto_usdt_notes struct usdt_notes notes = notes_of(file);
	auto_free(elf_file) struct elf_file *elf = elf_file_new(file->fd);
	auto_variables struct variables variables = { 0 };
	bool found = false;

	if (elf && planner->fields.used_arguments)
		variables_add(&variables, elf);
	vector_for_each(note, &notes.list) {
		if (!is_named(note, pattern))
			continue;
		if (probe_note(planner, index, note, &variables) < 0)
			return -1;
		found = true;
	}
	return found ? 0 : refuse_unknown(planner, &notes, file->path, pattern);
}

int plan_usdt(struct planner *planner)
{
	auto_mem char *name = xstrdup(planner->event->place);
	const char *pattern = split_at_colon(name);
	auto_vector file_indexes files = { 0 };

	if (!pattern || !*pattern)
		return error_usage(planner->err, "bad probe '%s': write usdt:FILE:PROVIDER:NAME",
				   planner->event->requested);
	fields_add_arguments(&planner->fields, MAX_PROBE_ARGUMENTS, true);
	if (planner_add_rules(planner) < 0 || planner_find_files(planner, name, &files) < 0)
		return -1;
	vector_for_each(index, &files) {
		if (probe_in_file(planner, *index, pattern) < 0)
			return -1;
	}
	planner->plan->settings.counted |= 1 << planner->index;
	return 0;
}

int list_usdts(struct planner *planner, const char *place, name_list *names)
{
	auto_mem char *name = xstrdup(place);
	const char *pattern = split_at_colon(name) ?: "";
	auto_mem char *glob = xasprintf("*%s*", pattern);
	auto_vector file_indexes files = { 0 };

	if (!*name)
		return error_usage(planner->err,
				   "name a file, as in 'bpfprof list usdt:libstdc++'");
	if (planner_find_files(planner, name, &files) < 0)
		return -1;

	const struct probed_file *file = &planner->plan->files.items[files.items[0]];
	auto_usdt_notes struct usdt_notes notes = notes_of(file);

	vector_for_each(note, &notes.list) {
		auto_mem char *full = full_name(note);

		if (!fnmatch(glob, full, 0))
			vector_push(names, xasprintf("usdt:%s:%s", name, full));
	}
	return names->size ? 0 : refuse_unknown(planner, &notes, file->path, pattern);
}
