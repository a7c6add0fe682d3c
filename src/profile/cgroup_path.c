#include "profile/cgroup_path.h"

#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

#define CONTAINER_ID_LENGTH 64
#define LXC_PREFIX "lxc.payload."

static bool is_unit(const char *name)
{
	static const char *const types[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	const char *type = strrchr(name, '.');

	for (size_t i = 0; type && type > name && i < ARRAY_SIZE(types); i++) {
		if (!strcmp(type, types[i]))
			return true;
	}
	return false;
}

char *cgroup_path_unit(const char *path)
{
	auto_mem char *copy = xstrdup(path);
	const char *unit = NULL;

	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		/* systemd puts '_' before a name that could clash with a controller's files. */
		if (is_unit(name))
			unit = name + (*name == '_');
	}
	return unit ? xstrdup(unit) : NULL;
}

/*
 * The cgroupfs driver names a cgroup ID or RUNTIME-ID; the systemd driver RUNTIME-ID.scope or
 * SLICE:RUNTIME:ID. Cuts `name` after the id.
 */
static const char *container_id_in(char *name)
{
	char *type = strrchr(name, '.');

	if (type && !strcmp(type, ".scope"))
		*type = '\0';

	size_t length = strlen(name);

	/* conmon watches a container from outside it. */
	if (length < CONTAINER_ID_LENGTH || strstr(name, "-conmon-"))
		return NULL;

	const char *id = name + length - CONTAINER_ID_LENGTH;

	if (id > name && id[-1] != '-' && id[-1] != ':')
		return NULL;
	return id[strspn(id, "0123456789abcdef")] ? NULL : id;
}

char *cgroup_path_container(const char *path)
{
	auto_mem char *copy = xstrdup(path);
	const char *container = NULL, *parent = "";

	for (char *rest = copy, *name; (name = strsep(&rest, "/")); parent = name) {
		if (starts_with(name, LXC_PREFIX))
			container = name + strlen(LXC_PREFIX);
		else if (!strcmp(parent, "lxc") || !strcmp(parent, "lxc.payload"))
			container = name;
		else
			container = container_id_in(name) ?: container;
	}
	return container ? xstrdup(container) : NULL;
}
