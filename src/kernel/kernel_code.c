#include "kernel/kernel_code.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/search.h"
#include "kernel/kallsyms.h"
#include "kernel/kernel_listing.h"
#include "kernel/symbol_lookup.h"
#include "kernel/uevents.h"

/* Whatever no module or program is known to have held. Others are 1 + an index into `owners`. */
#define OWNER_IMAGE 0
#define UNKNOWN_OBJECT "[unknown]"
#define STILL_LOADED UINT64_MAX

/* The collector makes it and sets `last_mark`. The symbolizer sets the rest, and frees it. */
struct owner {
	struct loaded_code code; /* without a name if the record is free */
	uint64_t last_mark;	 /* of the last segment that may hold it */
	bool looked_up;
	struct kallsyms *symbols; /* for a module: a reading made while it was loaded */
};

/* One entry of the last listing. */
struct resident {
	struct loaded_code code; /* the name is the listing's */
	uint32_t owner;
	uint64_t first_listed, last_checked; /* numbers of drains */
	bool gone;
};

struct kernel_code {
	struct kernel_source source;

	/* The collector's. */
	struct uevent_watch uevents;
	struct bpf_programs programs;
	struct kernel_listing listing;
	VECTOR(struct resident) residents; /* by start */
	uint32_t newest_program;
	uint64_t drains, marks;
	bool listing_is_stale;

	/* Never held across a read of a file. */
	pthread_mutex_t owners_lock;
	VECTOR(struct owner) owners;
	VECTOR(uint32_t) free_owners;

	/* The symbolizer's. */
	struct symbol_lookup *lookup;
	bool tried_lookup;
	VECTOR(struct kallsyms *) readings; /* the first has the image's symbols */
};

static int compare_residents(const void *left, const void *right)
{
	const struct loaded_code *a = left, *b = right;

	return compare_numbers(a->start, b->start);
}

static bool is_same_load(const struct loaded_code *a, const struct loaded_code *b)
{
	return a->start == b->start && a->size == b->size && a->serial == b->serial &&
	       strcmp(a->name, b->name) == 0;
}

/*
 * Since Linux 6.4 a module's size includes data that lies elsewhere, so it may seem to reach over
 * its neighbours. Only the last one to start at or below an address can hold it.
 */
static struct resident *find_resident(const struct kernel_code *code, uint64_t address)
{
	size_t after = partition_point(i, 0, code->residents.size,
				       code->residents.items[i].code.start <= address);
	struct resident *resident = after ? &code->residents.items[after - 1] : NULL;

	return resident && address - resident->code.start < resident->code.size ? resident : NULL;
}

static uint32_t add_owner(struct kernel_code *code, const struct loaded_code *loaded)
{
	struct owner owner = { .code = *loaded, .last_mark = STILL_LOADED };

	owner.code.name = xstrdup(loaded->name);
	if (!code->free_owners.size) {
		vector_push(&code->owners, owner);
		return code->owners.size;
	}

	uint32_t id = code->free_owners.items[--code->free_owners.size];

	code->owners.items[id - 1] = owner;
	return id;
}

/* Takes the owner away from its entry in the last listing, if it has one. */
static struct resident carry_over(struct kernel_code *code, const struct loaded_code *loaded)
{
	struct resident *before = find_resident(code, loaded->start);

	if (before && before->owner && !before->gone && is_same_load(&before->code, loaded))
		return (struct resident){ .code = *loaded,
					  .owner = take_leaving(before->owner, OWNER_IMAGE),
					  .first_listed = before->first_listed };
	return (struct resident){ .code = *loaded,
				  .owner = add_owner(code, loaded),
				  .first_listed = code->drains };
}

static void list_again(struct kernel_code *code)
{
	struct kernel_listing listing = { 0 };
	typeof(code->residents) residents = { 0 };

	/* First, so that a program that comes meanwhile brings another listing. */
	for (uint32_t id; (id = code->source.next_program(code->newest_program));)
		code->newest_program = id;
	kernel_listing_add_modules(&listing, code->source.root);
	code->source.add_programs(&listing, &code->programs);

	pthread_mutex_lock(&code->owners_lock);
	vector_for_each(loaded, &listing.code)
		vector_push(&residents, carry_over(code, loaded));
	vector_for_each(unloaded, &code->residents) {
		if (unloaded->owner)
			code->owners.items[unloaded->owner - 1].last_mark = code->marks + 1;
	}
	pthread_mutex_unlock(&code->owners_lock);

	vector_sort(&residents, compare_residents);
	vector_deinit(&code->residents);
	kernel_listing_deinit(&code->listing);
	code->residents = residents;
	code->listing = listing;
	code->listing_is_stale = false;
}

void kernel_code_refresh(struct kernel_code *code)
{
	code->drains++;
	if (uevent_watch_fired(&code->uevents) || code->listing_is_stale ||
	    code->source.next_program(code->newest_program))
		list_again(code);
}

struct kernel_code *kernel_code_new_from(const struct kernel_source *source)
{
	struct kernel_code *code = xmalloc(sizeof(*code));

	*code = (struct kernel_code){ .source = *source, .owners_lock = PTHREAD_MUTEX_INITIALIZER };
	uevent_watch_init(&code->uevents, source->root);
	kernel_code_refresh(code);
	return code;
}

struct kernel_code *kernel_code_new(void)
{
	return kernel_code_new_from(&(struct kernel_source){ "", kernel_listing_add_programs,
							     kernel_next_program, true });
}

void kernel_code_free(struct kernel_code *code)
{
	if (!code)
		return;
	vector_for_each(owner, &code->owners)
		free(owner->code.name);
	vector_for_each(reading, &code->readings)
		kallsyms_free(*reading);
	symbol_lookup_free(code->lookup);
	vector_deinit(&code->owners);
	vector_deinit(&code->free_owners);
	vector_deinit(&code->readings);
	vector_deinit(&code->residents);
	kernel_listing_deinit(&code->listing);
	bpf_programs_deinit(&code->programs);
	uevent_watch_deinit(&code->uevents);
	free(code);
}

static bool is_listed(const struct kernel_listing *listing, const struct loaded_code *wanted)
{
	for (size_t i = 0; i < listing->code.size; i++) {
		if (is_same_load(&listing->code.items[i], wanted))
			return true;
	}
	return false;
}

/* The kernel takes away a program's id, and a module's directory, before it frees their code. */
static bool is_still_loaded(const struct kernel_code *code, const struct loaded_code *loaded)
{
	auto_kernel_listing struct kernel_listing modules = { 0 };

	if (!loaded->is_module)
		return code->source.next_program(loaded->serial - 1) == loaded->serial;
	if (loaded->serial)
		return kernel_module_serial(code->source.root, loaded->name) == loaded->serial;
	kernel_listing_add_modules(&modules, code->source.root);
	return is_listed(&modules, loaded);
}

/*
 * Only code that was there before the drain's first sample and after its last is sure to have held
 * its addresses in between. Any other may have shared them with code that came and went unseen.
 */
uint32_t kernel_code_owner(struct kernel_code *code, uint64_t address)
{
	struct resident *resident = find_resident(code, address);

	if (!resident || resident->first_listed == code->drains)
		return OWNER_IMAGE;
	if (!resident->gone && resident->last_checked != code->drains) {
		resident->last_checked = code->drains;
		resident->gone = !is_still_loaded(code, &resident->code);
		code->listing_is_stale |= resident->gone;
	}
	return resident->gone ? OWNER_IMAGE : resident->owner;
}

uint64_t kernel_code_mark(struct kernel_code *code)
{
	return ++code->marks;
}

static bool is_in_use(struct kernel_code *code, const struct kallsyms *reading)
{
	bool used = false;

	pthread_mutex_lock(&code->owners_lock);
	vector_for_each(owner, &code->owners)
		used |= owner->symbols == reading;
	pthread_mutex_unlock(&code->owners_lock);
	return used;
}

void kernel_code_forget_unloaded_before(struct kernel_code *code, uint64_t mark)
{
	size_t kept = 0;

	pthread_mutex_lock(&code->owners_lock);
	for (uint32_t id = 1; id <= code->owners.size; id++) {
		struct owner *owner = &code->owners.items[id - 1];

		if (!owner->code.name || owner->last_mark > mark)
			continue;
		free(owner->code.name);
		*owner = (struct owner){ 0 };
		vector_push(&code->free_owners, id);
	}
	pthread_mutex_unlock(&code->owners_lock);

	vector_for_each(reading, &code->readings) {
		if (!kept || is_in_use(code, *reading))
			code->readings.items[kept++] = *reading;
		else
			kallsyms_free(*reading);
	}
	code->readings.size = kept;
}

/* The name stays valid without the lock, because only the symbolizer frees it. */
static struct owner copy_owner(struct kernel_code *code, uint32_t id)
{
	pthread_mutex_lock(&code->owners_lock);

	struct owner owner = code->owners.items[id - 1];

	pthread_mutex_unlock(&code->owners_lock);
	return owner;
}

typedef VECTOR(uint32_t) owner_ids;

static void find_unread_modules(struct kernel_code *code, owner_ids *ids)
{
	pthread_mutex_lock(&code->owners_lock);
	for (uint32_t id = 1; id <= code->owners.size; id++) {
		const struct owner *owner = &code->owners.items[id - 1];

		if (owner->code.is_module && !owner->looked_up)
			vector_push(ids, id);
	}
	pthread_mutex_unlock(&code->owners_lock);
}

/* A reading speaks for the modules that were known before it and are still there after it. */
static void read_kallsyms(struct kernel_code *code)
{
	auto_mem char *path = xasprintf("%s/proc/kallsyms", code->source.root);
	auto_kernel_listing struct kernel_listing after = { 0 };
	auto_vector owner_ids modules = { 0 };

	find_unread_modules(code, &modules);

	struct kallsyms *symbols =
		kallsyms_read_file(path, (code->readings.size ? 0 : KALLSYMS_IMAGE) |
						 (modules.size ? KALLSYMS_MODULES : 0));

	vector_push(&code->readings, symbols);
	if (modules.size)
		kernel_listing_add_modules(&after, code->source.root);
	vector_for_each(id, &modules) {
		struct loaded_code module = copy_owner(code, *id).code;
		bool stayed = is_listed(&after, &module);

		pthread_mutex_lock(&code->owners_lock);
		code->owners.items[*id - 1].symbols = stayed ? symbols : NULL;
		code->owners.items[*id - 1].looked_up = true;
		pthread_mutex_unlock(&code->owners_lock);
	}
}

static struct kernel_name name_in_image(struct kernel_code *code, uint64_t address)
{
	struct kernel_function function;
	uint64_t base;

	if (code->source.is_running && !take_leaving(code->tried_lookup, true))
		code->lookup = symbol_lookup_new();
	if (code->lookup && symbol_lookup_find(code->lookup, address, &function)) {
		base = symbol_lookup_image_base(code->lookup, address);
	} else {
		if (!code->readings.size)
			read_kallsyms(code);
		function = kallsyms_find(code->readings.items[0], "", address);
		base = kallsyms_image_base(code->readings.items[0], address);
	}

	const char *object =
		base || kernel_code_hidden(code) ? "[kernel.kallsyms]" : UNKNOWN_OBJECT;

	return (struct kernel_name){ object, function.name, function.start, base };
}

static struct kernel_name name_in_module(const struct owner *module, uint64_t address)
{
	struct kernel_function function = { 0 };

	if (module->symbols) {
		function = kallsyms_find(module->symbols, module->code.name, address);
		if (!function.in_text)
			return (struct kernel_name){ .object = UNKNOWN_OBJECT };
	}
	return (struct kernel_name){ module->code.name, function.name, function.start,
				     module->code.start };
}

struct kernel_name kernel_code_name(struct kernel_code *code, uint32_t owner_id, uint64_t address)
{
	if (owner_id == OWNER_IMAGE)
		return name_in_image(code, address);

	struct owner owner = copy_owner(code, owner_id);

	if (!owner.code.name)
		return (struct kernel_name){ .object = UNKNOWN_OBJECT };
	if (!owner.code.is_module)
		return (struct kernel_name){ "[bpf]", owner.code.name, owner.code.start,
					     owner.code.start };
	if (!owner.looked_up) {
		read_kallsyms(code);
		owner = copy_owner(code, owner_id);
	}
	return name_in_module(&owner, address);
}

bool kernel_code_hidden(const struct kernel_code *code)
{
	return code->readings.size && kallsyms_hidden(code->readings.items[0]);
}
