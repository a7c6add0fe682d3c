#include "kernel/features.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define FIXES (KERNEL_SAFE_USER_READS | KERNEL_ARM64_BREAKPOINTS)
/* The tracepoint's context, and its own four. */
#define SWITCH_ARGUMENTS 5

/* A feature shows as a type in the BTF, or as a member of one. */
static const struct feature {
	enum kernel_feature bit;
	const char *name, *since;
	const char *type, *member;
} table[] = {
	{ KERNEL_MAPLE_TREE, "maple tree", "6.1", "mm_struct", "mm_mt" },
	{ KERNEL_BPF_LOOP, "bpf_loop", "5.17", "bpf_func_id", "BPF_FUNC_loop" },
	{ KERNEL_TASK_PT_REGS, "bpf_task_pt_regs", "5.15", "bpf_func_id", "BPF_FUNC_task_pt_regs" },
	{ KERNEL_TASK_STORAGE, "task storage", "5.13", "task_struct", "bpf_storage" },
	{ KERNEL_TASK_ITERATOR, "task iterator", "5.8", "bpf_iter__task", NULL },
	{ KERNEL_COPY_FROM_USER_TASK, "bpf_copy_from_user_task", "5.18", "bpf_func_id",
	  "BPF_FUNC_copy_from_user_task" },
	{ KERNEL_SWITCH_PREV_STATE, "sched_switch's prev_state", "5.18", "btf_trace_sched_switch",
	  NULL },
	{ KERNEL_SCHED_EXIT_TP, "sched_exit_tp", "6.16", "btf_trace_sched_exit_tp", NULL },
	{ KERNEL_MM_LOCK_SEQ, "mm_lock_seq", "6.4", "mm_struct", "mm_lock_seq" },
	{ KERNEL_SAFE_USER_READS, "safe user reads", "6.1.36", NULL, NULL },
	{ KERNEL_ARM64_BREAKPOINTS, "arm64 breakpoint stepping", "6.1.55", NULL, NULL },
};

static bool is_stable_from(struct kernel_version version, unsigned minor, unsigned patch)
{
	return version.major == 6 && version.minor == minor && version.patch >= patch;
}

bool kernel_filters_return_probes(struct kernel_version version)
{
	return kernel_version_at_least(version, 6, 11) &&
	       !kernel_version_at_least(version, 6, 14) && !is_stable_from(version, 12, 14) &&
	       !is_stable_from(version, 13, 3);
}

static unsigned known_from_version(struct kernel_version version)
{
	unsigned present = 0;

	if (kernel_version_at_least(version, 6, 1))
		present |= KERNEL_FOR_SAMPLING | KERNEL_FOR_OFF_CPU;
	if (kernel_version_at_least(version, 6, 4) || is_stable_from(version, 1, 36) ||
	    is_stable_from(version, 3, 10))
		present |= KERNEL_SAFE_USER_READS;
	if (kernel_version_at_least(version, 6, 6) || is_stable_from(version, 1, 55) ||
	    is_stable_from(version, 5, 5))
		present |= KERNEL_ARM64_BREAKPOINTS;
	return present;
}

/* Also within members that have no name, where mm_struct keeps most of its own. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the kernel's structs nest
static bool has_member(const struct btf *btf, const struct btf_type *type, const char *name)
{
	for (int i = 0; btf_is_enum(type) && i < btf_vlen(type); i++) {
		if (!strcmp(btf__name_by_offset(btf, btf_enum(type)[i].name_off), name))
			return true;
	}
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];

		if (member->name_off ? !strcmp(btf__name_by_offset(btf, member->name_off), name)
				     : has_member(btf, btf__type_by_id(btf, member->type), name))
			return true;
	}
	return false;
}

/* A tracepoint's type is a typedef of a pointer to a function. */
static int argument_count(const struct btf *btf, const struct btf_type *type)
{
	while (btf_is_typedef(type) || btf_is_ptr(type))
		type = btf__type_by_id(btf, type->type);
	return btf_is_func_proto(type) ? btf_vlen(type) : 0;
}

static bool shows(const struct btf *btf, const struct btf_type *type, const struct feature *feature)
{
	if (feature->bit == KERNEL_SWITCH_PREV_STATE)
		return argument_count(btf, type) >= SWITCH_ARGUMENTS;
	return !feature->member || has_member(btf, type, feature->member);
}

/* One pass, because each search by name would be one. */
static unsigned found_in_btf(const struct btf *btf)
{
	unsigned present = 0;

	for (uint32_t id = 1, count = btf__type_cnt(btf); id < count; id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (!btf_is_struct(type) && !btf_is_enum(type) && !btf_is_typedef(type))
			continue;

		const char *name = btf__name_by_offset(btf, type->name_off);

		for (const struct feature *f = table; f < table + ARRAY_SIZE(table); f++) {
			if (f->type && f->type[0] == name[0] && !strcmp(f->type, name) &&
			    shows(btf, type, f))
				present |= f->bit;
		}
	}
	return present;
}

struct kernel_features kernel_features_of(struct kernel_version version, const struct btf *btf)
{
	struct kernel_features features = { version, known_from_version(version), !btf };

	if (!btf)
		return features;
	features.present = (features.present & FIXES) | found_in_btf(btf);
	/*
	 * A vendor's old number says nothing about fixes. This one reached 6.4 through the BPF
	 * tree, so a kernel that has taken that tree's work up to 6.5 is taken to have it.
	 */
	if (!kernel_version_at_least(version, 6, 0) &&
	    btf__find_by_name_kind(btf, "bpf_task_under_cgroup", BTF_KIND_FUNC) > 0)
		features.present |= KERNEL_SAFE_USER_READS;
	return features;
}

struct kernel_features kernel_features_probe(unsigned wanted)
{
	struct kernel_version version = kernel_version_running();
	unsigned known = known_from_version(version);
	unsigned settled = known | (kernel_version_at_least(version, 6, 0) ? FIXES : 0);

	if (!(wanted & ~settled))
		return (struct kernel_features){ .version = version, .present = known };

	struct btf *btf = btf__parse_raw(KERNEL_BTF_PATH);
	struct kernel_features features = kernel_features_of(version, btf);

	btf__free(btf);
	return features;
}

bool kernel_has(unsigned wanted)
{
	return (kernel_features_probe(wanted).present & wanted) == wanted;
}

static char *list_features(unsigned set, bool with_versions)
{
	char *text = xstrdup("");

	for (const struct feature *f = table; f < table + ARRAY_SIZE(table); f++) {
		if (!(set & f->bit))
			continue;

		auto_mem char *before = text;
		const char *comma = before[0] ? ", " : "";

		text = with_versions ? xasprintf("%s%s%s (%s)", before, comma, f->name, f->since)
				     : xasprintf("%s%s%s", before, comma, f->name);
	}
	return text;
}

char *kernel_feature_names(unsigned set)
{
	return list_features(set, false);
}

int kernel_features_require(const struct kernel_features *features, unsigned needed,
			    const char *purpose, struct error *err)
{
	const struct kernel_version *version = &features->version;
	unsigned missing = needed & ~features->present;

	if (!missing)
		return 0;
	if (features->lacks_btf)
		return error_set(err, ENOSYS,
				 "Linux %u.%u has no " KERNEL_BTF_PATH
				 " to show that it can do %s: "
				 "use 6.1 or later, built with CONFIG_DEBUG_INFO_BTF=y, and in a "
				 "container mount /sys",
				 version->major, version->minor, purpose);

	auto_mem char *names = list_features(missing, true);

	return error_set(
		err, ENOSYS,
		"this kernel, Linux %u.%u, lacks what %s needs: %s; upgrade it, or use perf "
		"here",
		version->major, version->minor, purpose, names);
}
