#include "symbolize/label_names.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "elf/variables.h"
#include "profile/builder_state.h"
#include "profile/labels.h"
#include "source/labels.h"

/* A library's functions lie between the system call and the program's own. */
#define FUTEX_CALLERS 8

/* The outermost of the callers that matches says what the futex is for, waiting or waking. */
static const struct {
	const char *pattern;
	enum wait_kind kind;
} futex_users[] = {
	{ "?(_)?(_)?(_)@(pthread_cond_|pthread_barrier_wait|cnd_|sem_|new_sem_)*", WAIT_CONDITION },
	{ "?(_)?(_)?(_)pthread_?(clock|timed)join*", WAIT_CHILD },
	{ "?(_)?(_)?(_)@(pthread_mutex_|pthread_rwlock_|lll_lock_|mtx_)*", WAIT_LOCK },
	{ "@(__lock|__unlock|__cxa_guard_*)", WAIT_LOCK },
	{ "std::*@(::Mutex::|::RwLock::)*", WAIT_LOCK },
	{ "std::*@(::Condvar::|::Parker::|::park|__atomic_futex_|__atomic_wait)*", WAIT_CONDITION },
	{ "parking_lot::raw_@(mutex|rwlock)::*", WAIT_LOCK },
	{ "parking_lot::condvar::*", WAIT_CONDITION },
	{ "absl::*Mutex::@(Lock|Unlock)Slow*", WAIT_LOCK },
	{ "runtime.?(un)lock2", WAIT_LOCK },
	{ "runtime.note@(sleep|tsleep|wakeup)*", WAIT_CONDITION },
	{ "@(take_gil|drop_gil)*", WAIT_LOCK },
	{ "ObjectMonitor::@(enter|EnterI|exit|ExitEpilog)*", WAIT_LOCK },
};

struct label_namer {
	struct frame_names *names;
	struct aggregate *aggregate;
	struct intern files; /* their numbers */
	VECTOR(struct variables) variables;
	VECTOR(uint8_t) kinds; /* by frame, plus one */
	VECTOR(struct raw_label) labels;
};

static uint32_t text_id(struct label_namer *namer, const char *text)
{
	return intern_add_string(&namer->aggregate->texts, text);
}

static bool is_text(const struct label_namer *namer, uint32_t id, const char *text)
{
	return !strcmp(intern_string(&namer->aggregate->texts, id), text);
}

static const struct variables *variables_in(struct label_namer *namer, const struct code_file *file)
{
	uint32_t id = intern_add(&namer->files, &file->number, sizeof(file->number));

	if (id == namer->variables.size)
		vector_push(&namer->variables, variables_of(file->object));
	return &namer->variables.items[id];
}

/* For a lock, NULL unless it is in a variable. */
static char *name_place(struct label_namer *namer, uint64_t place, bool is_lock)
{
	static const char *const outside_files[] = {
		[PLACE_UNMAPPED] = "[unmapped]", [PLACE_ANONYMOUS] = "[anon]",
		[PLACE_HEAP] = "[heap]",	 [PLACE_STACK] = "[stack]",
		[PLACE_KERNEL] = "[kernel]",	 [PLACE_UNKNOWN] = "[unknown]",
	};
	uint64_t word = place & ~PLACE_AFTER_FILE, address = 0;
	const struct code_file *file =
		code_file_find(&namer->names->segment->files, frame_file(word));

	if (!file)
		return is_lock ? NULL
			       : xstrdup(outside_files[place && place < PLACE_UNKNOWN
							       ? place
							       : PLACE_UNKNOWN]);

	bool is_data = file->object && file->object->elf && frame_offset(word) &&
		       elf_file_data_address(file->object->elf, frame_offset(word), &address);
	const struct variable *variable =
		is_data ? variables_find(variables_in(namer, file), address) : NULL;

	if (!variable && is_lock)
		return NULL;
	if (!variable)
		return xstrdup(place & PLACE_AFTER_FILE && !is_data ? outside_files[PLACE_ANONYMOUS]
								    : file->path);

	const char *name = demangler_name(&namer->names->demangler, variable->name);

	return is_lock && address != variable->address
		       ? xasprintf("%s+%#" PRIx64, name, address - variable->address)
		       : xstrdup(name);
}

static void copy_set(struct label_namer *namer, uint32_t set)
{
	size_t count;
	const struct raw_label *labels = aggregate_label_set(namer->aggregate, set, &count);

	namer->labels.size = 0;
	for (size_t i = 0; i < count; i++)
		vector_push(&namer->labels, labels[i]);
}

static void set_text(struct label_namer *namer, const char *key, const char *text)
{
	vector_for_each(label, &namer->labels) {
		if (is_text(namer, label->key, key))
			*label = (struct raw_label){ label->key, RAW_TEXT, text_id(namer, text) };
	}
}

static uint32_t add_set(struct label_namer *namer)
{
	return aggregate_labels(namer->aggregate, namer->labels.items, namer->labels.size);
}

struct named_set {
	uint32_t set;
	bool is_futex;
};

static struct named_set name_places(struct label_namer *namer, uint32_t set)
{
	bool is_futex = false;

	copy_set(namer, set);
	for (size_t i = namer->labels.size; i--;) {
		struct raw_label label = namer->labels.items[i];
		bool is_lock = is_text(namer, label.key, LABEL_LOCK_PLACE);

		if (label.unit == RAW_TEXT) {
			is_futex |= is_text(namer, label.key, LABEL_WAIT) &&
				    is_text(namer, label.value, wait_names[WAIT_FUTEX]);
		} else if (is_text(namer, label.unit, PLACE_UNIT)) {
			auto_mem char *name = name_place(namer, label.value, is_lock);

			if (name)
				set_text(namer, is_lock ? LABEL_LOCK : LABEL_DATA, name);
		}
		if (is_lock)
			namer->labels.items[i] = namer->labels.items[--namer->labels.size];
	}
	return (struct named_set){ add_set(namer), is_futex };
}

static enum wait_kind kind_of_frame(struct label_namer *namer, uint32_t frame)
{
	if (frame >= namer->kinds.size)
		vector_resize(&namer->kinds, frame + 1);
	if (namer->kinds.items[frame])
		return namer->kinds.items[frame] - 1;

	const struct profile_builder *builder = namer->names->builder;
	size_t size;
	const char *key =
		intern_key(&builder->frames, frame_names_get(namer->names, frame).frame, &size);
	const struct profile_line *outermost = (const struct profile_line *)(key + size) - 1;
	const struct function_key *function =
		intern_key(&builder->functions, outermost->function, NULL);
	const char *name = intern_string(&builder->strings, function->name);
	enum wait_kind kind = WAIT_FUTEX;

	for (size_t i = 0; kind == WAIT_FUTEX && i < ARRAY_SIZE(futex_users); i++) {
		if (!fnmatch(futex_users[i].pattern, name, FNM_EXTMATCH))
			kind = futex_users[i].kind;
	}
	namer->kinds.items[frame] = kind + 1;
	return kind;
}

static enum wait_kind kind_of_stack(struct label_namer *namer, uint32_t node)
{
	const struct tree_node *nodes = namer->aggregate->stacks.nodes.items;
	enum wait_kind kind = WAIT_FUTEX;

	for (int callers = 0; node != NO_NODE && callers < FUTEX_CALLERS;
	     node = nodes[node].parent) {
		if (frame_names_get(namer->names, nodes[node].value).is_kernel)
			continue;

		enum wait_kind found = kind_of_frame(namer, nodes[node].value);

		callers++;
		if (found != WAIT_FUTEX)
			kind = found;
	}
	return kind;
}

void name_labels(struct frame_names *names)
{
	struct aggregate *aggregate = &names->segment->aggregate;
	struct label_namer namer = { names, aggregate, .files = INTERN_FIXED(uint32_t) };
	auto_vector VECTOR(struct named_set) sets = { 0 };
	uint32_t unused, count = aggregate->label_sets.count;

	if (!intern_find(&aggregate->texts, LABEL_WAIT, sizeof(LABEL_WAIT), &unused) &&
	    !intern_find(&aggregate->texts, LABEL_DATA, sizeof(LABEL_DATA), &unused))
		return;
	for (uint32_t set = 0; set < count; set++)
		vector_push(&sets, name_places(&namer, set));
	for (uint32_t id = 0; sets.size && id < aggregate->keys.count; id++) {
		struct sum_key *key = (struct sum_key *)intern_key(&aggregate->keys, id, NULL);
		struct named_set named = sets.items[key->labels];

		key->labels = named.set;
		if (!named.is_futex)
			continue;
		copy_set(&namer, named.set);
		set_text(&namer, LABEL_WAIT, wait_names[kind_of_stack(&namer, key->node)]);
		key->labels = add_set(&namer);
	}
	vector_for_each(variables, &namer.variables)
		variables_deinit(variables);
	vector_deinit(&namer.variables);
	vector_deinit(&namer.kinds);
	vector_deinit(&namer.labels);
	intern_deinit(&namer.files);
}
