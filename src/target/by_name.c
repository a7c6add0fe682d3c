#include "target/by_name.h"

#include <errno.h>
#include <fts.h>
#include <glob.h>
#include <jansson.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/cgroup_path.h"
#include "target/targets_lookup.h"

#define DOCKER_CONTAINERS "/var/lib/docker/containers/*/config.v2.json"
#define PODMAN_CONTAINERS "/var/lib/containers/storage/*-containers/containers.json"

typedef bool cgroup_test(const char *path, const char *wanted);

/* Returns how many cgroups pass, without those below one that does. `*name` gets the first's. */
static size_t find_cgroups(cgroup_test *passes, const char *wanted, char **name)
{
	auto_mem char *mount = cgroup2_mount();
	size_t count = 0;

	if (!mount)
		return 0;

	FTS *tree = must_have(
		fts_open((char *[]){ mount, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL));

	for (FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_info != FTS_D || !passes(entry->fts_path + strlen(mount), wanted))
			continue;
		if (!count++)
			*name = xstrdup(entry->fts_name);
		fts_set(tree, entry, FTS_SKIP);
	}
	fts_close(tree);
	return count;
}

static bool is_of_unit(const char *path, const char *wanted)
{
	auto_mem char *unit = cgroup_path_unit(path);

	return !strcmp(unit ?: "", wanted) || !strcmp(basename(path), wanted);
}

char *cgroup_name_of_unit(const char *unit)
{
	auto_mem char *typed = cgroup_path_unit(unit);
	bool has_type = typed || !strcmp(strrchr(unit, '.') ?: "", ".slice");
	auto_mem char *full = xasprintf("%s%s", unit, has_type ? "" : ".service");
	/* The instances of a template, as of postgresql@15-main, share a slice. */
	auto_mem char *slice = xasprintf("system-%s.slice", unit);
	char *name = NULL;

	if (find_cgroups(is_of_unit, full, &name) ||
	    (!has_type && find_cgroups(is_of_unit, slice, &name)))
		return name;
	note("the unit '%.200s' is not running, so it is sampled once it starts: check its name with systemctl",
	     full);
	return take(full);
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static const char *id_in_file(const json_t *file, const char *name)
{
	const json_t *container, *other;
	size_t i, j;

	if (*text_at(file, "Name") == '/' && !strcmp(text_at(file, "Name") + 1, name))
		return text_at(file, "ID");
	json_array_foreach(file, i, container) {
		json_array_foreach(json_object_get(container, "names"), j, other) {
			if (!strcmp(json_string_value(other) ?: "", name))
				return text_at(container, "id");
		}
	}
	return "";
}

/* From Docker's and Podman's own records, which need no running engine. NULL if there is none. */
static char *id_of_name(const char *name)
{
	char *id = NULL;
	glob_t files;

	glob("{" DOCKER_CONTAINERS "," PODMAN_CONTAINERS "}", GLOB_BRACE, NULL, &files);
	for (size_t i = 0; !id && i < files.gl_pathc; i++) {
		json_auto_t *file = json_load_file(files.gl_pathv[i], 0, NULL);

		id = *id_in_file(file, name) ? xstrdup(id_in_file(file, name)) : NULL;
	}
	globfree(&files);
	return id;
}

static bool is_of_container(const char *path, const char *wanted)
{
	auto_mem char *id = cgroup_path_container(path);

	return id && starts_with(id, wanted);
}

char *cgroup_name_of_container(const char *container, struct error *err)
{
	auto_mem char *id = id_of_name(container);
	auto_mem char *name = NULL;
	size_t count = find_cgroups(is_of_container, id ?: container, &name);

	if (count == 1)
		return take(name);
	error_fill(
		err, ENOENT, false,
		count ? "the ids of several containers start with '%.100s': give more of the id"
		      : "no running container is called '%.100s': give its name in Docker, Podman or LXC, or the start of its id",
		container);
	return NULL;
}
