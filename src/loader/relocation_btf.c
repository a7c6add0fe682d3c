#include "loader/relocation_btf.h"

#include <bpf/btf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/intern.h"
#include "kernel/features.h"

struct pruning {
	struct intern kept; /* the kernel's ids; a type's new id is its index plus one */
};

/* By their names in the kernel: what follows three underscores only tells our variants apart. */
static void list_structs(const struct btf *ours, struct intern *names)
{
	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const struct btf_type *type = btf__type_by_id(ours, id);
		const char *name = btf__name_by_offset(ours, type->name_off);

		if (btf_is_struct(type) && name[0])
			intern_add(names, name, (strstr(name, "___") ?: strchr(name, 0)) - name);
	}
}

/* Each step through a pointer is a relocation of its own, so what it points to is not needed. */
static uint32_t keep(struct pruning *pruning, uint32_t id)
{
	return id ? 1 + intern_add(&pruning->kept, &id, sizeof(id)) : 0;
}

static void renumber(struct pruning *pruning, struct btf_type *type)
{
	if (btf_is_composite(type)) {
		for (int i = 0; i < btf_vlen(type); i++)
			btf_members(type)[i].type = keep(pruning, btf_members(type)[i].type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = keep(pruning, btf_array(type)->type);
		btf_array(type)->index_type = keep(pruning, btf_array(type)->index_type);
	} else if (btf_is_typedef(type) || btf_is_mod(type)) {
		type->type = keep(pruning, type->type);
	} else if (btf_is_ptr(type)) {
		type->type = 0;
	}
}

static int prune(const struct btf *kernel, const struct btf *ours, struct btf *pruned)
{
	auto_intern struct intern names = { 0 };
	struct pruning pruning = { INTERN_FIXED(uint32_t) };
	int added = 0;

	list_structs(ours, &names);
	for (uint32_t id = 1, count = btf__type_cnt(kernel), unused; id < count; id++) {
		const struct btf_type *type = btf__type_by_id(kernel, id);
		const char *name =
			btf_is_struct(type) ? btf__name_by_offset(kernel, type->name_off) : "";

		if (intern_find(&names, name, strlen(name), &unused))
			keep(&pruning, id);
	}
	for (uint32_t i = 0; i < pruning.kept.count && added >= 0; i++) {
		const uint32_t *id = intern_key(&pruning.kept, i, NULL);

		added = btf__add_type(pruned, kernel, btf__type_by_id(kernel, *id));
		if (added > 0)
			renumber(&pruning, (struct btf_type *)btf__type_by_id(pruned, added));
	}
	intern_deinit(&pruning.kept);
	return added;
}

static int save(const struct btf *btf)
{
	auto_close int fd = memfd_create("btf", MFD_CLOEXEC);
	uint32_t size;
	const void *bytes = btf__raw_data(btf, &size);

	return fd >= 0 && bytes && write(fd, bytes, size) == size ? take_fd(fd) : -1;
}

int relocation_btf_open(const struct btf *ours)
{
	struct btf *kernel = btf__parse_raw(KERNEL_BTF_PATH), *pruned = must_have(btf__new_empty());
	int fd = kernel && prune(kernel, ours, pruned) >= 0 ? save(pruned) : -1;

	btf__free(kernel);
	btf__free(pruned);
	return fd;
}
