/* What tells rows apart under the sort keys. */
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "report/histogram.h"

/* The cgroup is known, and is no part of a unit or a container. */
#define NONE_NAME "[none]"

/* In both keys, strings are ids, and whatever -s does not name is zero. */
struct group_key {
	uint32_t comm, cgroup, unit, container, parent;
	int32_t pid, tid, cpu;
};

struct code_key {
	uint32_t dso, symbol, srcline;
	uint16_t kind, inlined;
};

struct row_keys {
	const struct profile *profile;
	const struct report_options *options;
	bool uses[SORT_KEY_COUNT];
	struct intern strings, codes;
	struct intern *groups; /* grows as tasks meet parents */
	uint32_t *task_groups;
	uint32_t *stack_parents; /* NULL without that key */
	struct sites sites;	 /* labelled with codes */
};

static uint32_t string_key(struct row_keys *keys, enum sort_key key, const char *text)
{
	return keys->uses[key] ? intern_add_string(&keys->strings, name_or_unknown(text)) : 0;
}

/* Code without lines stays apart by function. */
static uint32_t srcline_key(struct row_keys *keys, const struct site *site)
{
	if (!keys->uses[SORT_SRCLINE])
		return 0;

	auto_mem char *text = *site->file && site->line
				      ? xasprintf("%s:%u", basename(site->file), site->line)
				      : xasprintf("%s:?", site->symbol);
	return intern_add_string(&keys->strings, text);
}

static uint32_t code_of_site(const struct site *site, void *context)
{
	struct row_keys *keys = context;
	struct code_key key = {
		.dso = string_key(keys, SORT_DSO, site->dso),
		.symbol = string_key(keys, SORT_SYMBOL, site->symbol),
		.srcline = srcline_key(keys, site),
		.inlined = keys->uses[SORT_SYMBOL] && site->inlined && !keys->options->join_inlined,
		.kind = keys->uses[SORT_SYMBOL] && site->kind != CODE_JIT ? site->kind : CODE_USER,
	};

	return intern_add(&keys->codes, &key, sizeof(key));
}

static uint32_t group_of_task(struct row_keys *keys, const struct profile_task *task)
{
	struct group_key key = {
		.comm = string_key(keys, SORT_COMM, task->comm),
		.cgroup = string_key(keys, SORT_CGROUP, task->cgroup),
		.unit = string_key(keys, SORT_UNIT,
				   *task->cgroup && !*task->unit ? NONE_NAME : task->unit),
		.container = string_key(keys, SORT_CONTAINER,
					*task->cgroup && !*task->container ? NONE_NAME
									   : task->container),
		.pid = keys->uses[SORT_PID] ? task->pid : 0,
		.tid = keys->uses[SORT_TID] ? task->tid : 0,
		.cpu = keys->uses[SORT_CPU] ? task->cpu : 0,
	};

	return intern_add(keys->groups, &key, sizeof(key));
}

static void find_parents(struct row_keys *keys)
{
	auto_mem const char **names = selection_parents(keys->profile, keys->options);

	keys->stack_parents = xcalloc(keys->profile->stack_count, sizeof(*keys->stack_parents));
	for (uint32_t i = 0; i < keys->profile->stack_count; i++)
		keys->stack_parents[i] = string_key(keys, SORT_PARENT, names[i] ?: NO_PARENT_NAME);
}

struct row_keys *row_keys_new(const struct profile *profile, const struct report_options *options)
{
	struct row_keys *keys = xcalloc(1, sizeof(*keys));

	keys->profile = profile;
	keys->options = options;
	keys->groups = xmalloc(sizeof(*keys->groups));
	*keys->groups = INTERN_FIXED(struct group_key);
	keys->codes = INTERN_FIXED(struct code_key);
	for (unsigned int i = 0; i < options->key_count; i++)
		keys->uses[options->keys[i]] = true;
	keys->task_groups = xcalloc(profile->task_count, sizeof(*keys->task_groups));
	for (uint32_t i = 0; i < profile->task_count; i++)
		keys->task_groups[i] = group_of_task(keys, &profile->tasks[i]);
	if (keys->uses[SORT_PARENT])
		find_parents(keys);
	if (keys->uses[SORT_SRCLINE])
		sites_init_by_line(&keys->sites, profile, options, code_of_site, keys);
	else
		sites_init(&keys->sites, profile, options, code_of_site, keys);
	return keys;
}

void row_keys_free(struct row_keys *keys)
{
	if (!keys)
		return;
	intern_deinit(&keys->strings);
	intern_deinit(keys->groups);
	free(keys->groups);
	free(keys->stack_parents);
	intern_deinit(&keys->codes);
	sites_deinit(&keys->sites);
	free(keys->task_groups);
	free(keys);
}

const struct profile *row_keys_profile(const struct row_keys *keys)
{
	return keys->profile;
}

const struct report_options *row_keys_options(const struct row_keys *keys)
{
	return keys->options;
}

const struct sites *row_keys_sites(const struct row_keys *keys)
{
	return &keys->sites;
}

uint32_t row_keys_code_count(const struct row_keys *keys)
{
	return keys->codes.count;
}

uint32_t row_keys_group(const struct row_keys *keys, const struct profile_sample *sample)
{
	uint32_t group = keys->task_groups[sample->task];

	if (!keys->stack_parents)
		return group;

	struct group_key key = *(const struct group_key *)intern_key(keys->groups, group, NULL);

	key.parent = keys->stack_parents[sample->stack];
	return intern_add(keys->groups, &key, sizeof(key));
}

struct key_value row_value(const struct row_keys *keys, const struct histogram_row *row,
			   enum sort_key key)
{
	const struct group_key *group = intern_key(keys->groups, row->group, NULL);
	const struct code_key *code = intern_key(&keys->codes, row->code, NULL);

	switch (key) {
	case SORT_COMM:
		return (struct key_value){ .text = intern_string(&keys->strings, group->comm) };
	case SORT_CGROUP:
		return (struct key_value){ .text = intern_string(&keys->strings, group->cgroup) };
	case SORT_UNIT:
		return (struct key_value){ .text = intern_string(&keys->strings, group->unit) };
	case SORT_CONTAINER:
		return (struct key_value){ .text = intern_string(&keys->strings,
								 group->container) };
	case SORT_PARENT:
		return (struct key_value){ .text = intern_string(&keys->strings, group->parent) };
	case SORT_SRCLINE:
		return (struct key_value){ .text = intern_string(&keys->strings, code->srcline) };
	case SORT_DSO:
		return (struct key_value){ .text = intern_string(&keys->strings, code->dso) };
	case SORT_SYMBOL:
		return (struct key_value){ .text = intern_string(&keys->strings, code->symbol),
					   .kind = code->kind,
					   .inlined = code->inlined };
	case SORT_PID:
		return (struct key_value){ .number = group->pid };
	case SORT_TID:
		return (struct key_value){ .number = group->tid };
	case SORT_CPU:
		return (struct key_value){ .number = group->cpu };
	case SORT_KEY_COUNT:
		break;
	}
	abort();
}
