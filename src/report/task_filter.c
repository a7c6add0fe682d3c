#include "report/task_filter.h"

#include "base/alloc.h"
#include "base/parse.h"
#include "base/text.h"
#include "profile/labels.h"

#define SEPARATORS "," BLANKS
#define SHORT_CONTAINER_ID 12

static const struct {
	const char *option, *label;
} kinds[TASK_FILTERS] = {
	[FILTER_PIDS] = { "--pids", LABEL_PID },
	[FILTER_TIDS] = { "--tids", LABEL_TID },
	[FILTER_CGROUPS] = { "--cgroups", LABEL_CGROUP },
	[FILTER_UNITS] = { "--units", LABEL_UNIT },
	[FILTER_CONTAINERS] = { "--containers", LABEL_CONTAINER },
};

/* Returns the next item, for the caller to free, or NULL. */
static char *next_item(const char **list)
{
	const char *start = *list + strspn(*list, SEPARATORS);

	*list = start + strcspn(start, ",");
	return *start ? text_trimmed_between(start, *list) : NULL;
}

int task_filter_parse(enum task_filter filter, const char *text, struct report_filters *filters,
		      struct error *err)
{
	if (!text[strspn(text, SEPARATORS)])
		return error_usage(err, "%s got nothing: give one, or several between commas",
				   kinds[filter].option);
	filters->tasks[filter] = text;
	while (filter == FILTER_PIDS || filter == FILTER_TIDS) {
		auto_mem char *item = next_item(&text);
		uint64_t id;

		if (!item)
			break;
		if (!parse_unsigned(item, &id) || id > INT32_MAX)
			return error_usage(
				err,
				"bad id '%.100s': %s takes numbers between commas; --comms takes names",
				item, kinds[filter].option);
	}
	return 0;
}

bool task_filter_is_set(const struct report_filters *filters)
{
	for (enum task_filter filter = 0; filter < TASK_FILTERS; filter++) {
		if (filters->tasks[filter])
			return true;
	}
	return false;
}

static bool is_within_cgroup(const char *path, const char *group)
{
	group += starts_with(group, "/sys/fs/cgroup") ? strlen("/sys/fs/cgroup") : 0;
	group += *group == '/';

	size_t length = strlen(group) - (*group && group[strlen(group) - 1] == '/');

	return *path++ == '/' && !strncmp(path, group, length) &&
	       (!length || !path[length] || path[length] == '/');
}

static bool item_matches(enum task_filter filter, const char *item, const struct profile *profile,
			 uint32_t set)
{
	const char *text = label_text(profile, set, kinds[filter].label);

	switch (filter) {
	case FILTER_CGROUPS:
		return is_within_cgroup(text, item);
	case FILTER_UNITS:
		return starts_with(text, item) &&
		       (!text[strlen(item)] || !strcmp(text + strlen(item), ".service"));
	case FILTER_CONTAINERS:
		return !strncasecmp(text, item, strlen(item)) ||
		       (strlen(text) >= SHORT_CONTAINER_ID &&
			!strncasecmp(text, item, strlen(text)));
	default:
		return label_id(profile, set, kinds[filter].label) == strtol(item, NULL, 10);
	}
}

static bool list_matches(enum task_filter filter, const char *list, const struct profile *profile,
			 uint32_t set)
{
	for (;;) {
		auto_mem char *item = next_item(&list);

		if (!item || item_matches(filter, item, profile, set))
			return item != NULL;
	}
}

bool task_filter_passes(const struct report_filters *filters, const struct profile *profile,
			uint32_t set)
{
	for (enum task_filter filter = 0; filter < TASK_FILTERS; filter++) {
		if (filters->tasks[filter] &&
		    !list_matches(filter, filters->tasks[filter], profile, set))
			return false;
	}
	return true;
}

void task_filter_note_unmatched(const struct profile *profile, const struct report_filters *filters)
{
	for (enum task_filter filter = 0; filter < TASK_FILTERS; filter++) {
		const char *list = filters->tasks[filter] ?: "";

		for (char *item; (item = next_item(&list)); free(item)) {
			uint32_t set = 0;

			while (set < profile->label_set_count &&
			       !item_matches(filter, item, profile, set))
				set++;
			if (set && set == profile->label_set_count)
				note("%s '%.200s' matches nothing: -s %s shows what there is",
				     kinds[filter].option, item, kinds[filter].label);
		}
	}
}
