#include "source/planner.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"

/* Each is an instruction that the kernel replaces in every target. */
#define MOST_SITES 20000

void probe_plan_free(struct probe_plan *plan)
{
	if (!plan)
		return;
	vector_for_each(file, &plan->files) {
		close(file->fd);
		free(file->path);
		vector_deinit(&file->sites);
		vector_deinit(&file->pids);
	}
	vector_for_each(site, &plan->kernel_sites)
		free(site->function);
	vector_deinit(&plan->files);
	vector_deinit(&plan->kernel_sites);
	free(plan->tables);
	free(plan);
}

void planner_deinit(struct planner *planner)
{
	probe_plan_free(planner->plan);
	vector_deinit(&planner->pids);
	vector_deinit(&planner->fields.list);
	target_file_list_deinit(&planner->loaded);
	catalog_deinit(&planner->catalog);
}

const target_file_list *planner_loaded_files(struct planner *planner)
{
	if (take_leaving(planner->knows_loaded, true))
		return &planner->loaded;
	if (planner->launched)
		target_files_of_command(planner->launched, &planner->loaded);
	for (size_t i = 0; !planner->launched && i < planner->pids.size; i++)
		target_files_of_process(planner->pids.items[i], &planner->loaded);
	return &planner->loaded;
}

static void add_pid(pid_list *pids, pid_t pid)
{
	vector_for_each(known, pids) {
		if (*known == pid)
			return;
	}
	vector_push(pids, pid);
}

void planner_add_file(struct planner *planner, int fd, const char *path, pid_t pid,
		      file_indexes *found)
{
	typeof(planner->plan->files) *files = &planner->plan->files;
	struct stat status = { 0 };
	size_t index = 0;

	fstat(fd, &status);
	while (index < files->size && (files->items[index].device != status.st_dev ||
				       files->items[index].inode != status.st_ino))
		index++;
	if (index < files->size)
		close(fd);
	else
		vector_push(files, (struct probed_file){ fd, xstrdup(path), status.st_dev,
							 .inode = status.st_ino });
	vector_for_each(target, &planner->pids) {
		if (!pid || pid == *target)
			add_pid(&files->items[index].pids, *target);
	}
	vector_for_each(known, found) {
		if (*known == index)
			return;
	}
	vector_push(found, index);
}

static void find_for_process(struct planner *planner, pid_t pid, const char *name,
			     file_indexes *found)
{
	auto_mem char *path = NULL;
	bool is_loaded = false;

	vector_for_each(file, planner_loaded_files(planner)) {
		bool is_named = strchr(name, '/') ? !strcmp(file->path, name)
						  : target_file_is_named(file->path, name);
		int fd = is_named && file->pid == pid ? target_file_open(file) : -1;

		if (fd >= 0)
			planner_add_file(planner, fd, file->path, pid, found);
		is_loaded |= fd >= 0;
	}

	int fd = is_loaded ? -1 : target_file_search(pid, name, &path);

	if (fd >= 0)
		planner_add_file(planner, fd, path, pid, found);
}

int planner_find_files(struct planner *planner, const char *name, file_indexes *found)
{
	auto_vector VECTOR(const char *) names = { 0 };

	if (planner->launched || !planner->pids.size)
		find_for_process(planner, 0, name, found);
	for (size_t i = 0; !planner->launched && i < planner->pids.size; i++)
		find_for_process(planner, planner->pids.items[i], name, found);
	if (found->size)
		return 0;
	vector_for_each(file, planner_loaded_files(planner))
		vector_push(&names, basename(file->path));

	auto_mem char *advice = suggest_few(name, names.items, names.size);

	return error_usage(planner->err,
			   "cannot find a program or library '%s': %sgive the path of an ELF file",
			   name, advice);
}

int planner_open_file(struct planner *planner, size_t index, struct function_file **ret)
{
	const struct probed_file *file = &planner->plan->files.items[index];

	return function_file_open(file->fd, file->path, ret, planner->err);
}

int planner_add_site(struct planner *planner, size_t index, struct probe_site site)
{
	struct probed_file *file = &planner->plan->files.items[index];

	site.cookie.event = planner->index;
	vector_for_each(known, &file->sites) {
		if (known->offset == site.offset && known->cookie.event == site.cookie.event &&
		    known->cookie.role == site.cookie.role)
			return 0;
	}
	if (file->sites.size == MOST_SITES)
		return error_usage(planner->err,
				   "'%s' takes more than %d probes in %s: name fewer functions",
				   planner->event->requested, MOST_SITES, file->path);
	vector_push(&file->sites, site);
	return 0;
}

static struct probe_tables *tables_of(struct probe_plan *plan)
{
	return plan->tables = plan->tables ?: xcalloc(1, sizeof(*plan->tables));
}

int planner_add_arguments(struct planner *planner, const struct argument_list *list)
{
	struct probe_plan *plan = planner->plan;
	uint32_t number = 0;

	if (!planner->fields.used_arguments)
		return 0;
	while (number < plan->list_count &&
	       memcmp(&tables_of(plan)->lists[number], list, sizeof(*list)))
		number++;
	if (number == MAX_ARGUMENT_LISTS)
		return error_usage(
			planner->err,
			"the probes keep their arguments in more than %d ways: name fewer",
			MAX_ARGUMENT_LISTS);
	plan->list_count += number == plan->list_count;
	tables_of(plan)->lists[number] = *list;
	return number;
}

int planner_add_registers(struct planner *planner, bool is_go)
{
	/* rax, rbx, rcx, rdi, rsi and r8, by their DWARF numbers. */
	static const uint8_t go_on_x86[] = { 0, 3, 2, 5, 4, 8, 9, 10 };
	struct argument_list list = { 0 };

	for (uint32_t i = 0; i < REGISTER_ARGUMENTS; i++) {
		uint32_t word =
			is_go && ARCH_X86_64 ? saved_word_of(go_on_x86[i]) : saved_argument(i);

		list.arguments[i] =
			(struct operand){ .kind = OPERAND_FIELD, .offset = 8 * word, .size = 8 };
	}
	return planner_add_arguments(planner, &list);
}

int planner_add_rules(struct planner *planner)
{
	const struct event *event = planner->event;
	struct probe_settings *settings = &planner->plan->settings;

	if (!event->filter && !event->weight)
		return 0;

	struct hit_rules *rules = &tables_of(planner->plan)->rules[planner->index];

	fields_add_common(&planner->fields);
	if ((event->filter &&
	     filter_compile(event->filter, &planner->fields, rules, planner->err) < 0) ||
	    (event->weight &&
	     weight_compile(event->weight, &planner->fields, rules, planner->err) < 0))
		return -1;
	settings->tested |= 1 << planner->index;
	for (size_t i = 0; i < rules->test_count; i++)
		settings->tests_text |= rules->tests[i].comparison >= COMPARE_TEXT;
	return 0;
}

char *split_at_colon(char *place)
{
	char *colon = strchr(place, ':');

	if (!colon || colon[1] == ':' || colon == place)
		return NULL;
	*colon = '\0';
	return colon + 1;
}
