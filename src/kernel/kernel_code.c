#include "kernel/kernel_code.h"

#include <string.h>

#include "base/alloc.h"
#include "base/search.h"
#include "kernel/kallsyms.h"
#include "kernel/kernel_listing.h"

/* Whatever no module or program is known to have held. Others are 1 + an index into `owners`. */
#define OWNER_IMAGE 0
#define UNKNOWN_OBJECT "[unknown]"

struct owner {
	struct loaded_code code; /* without a name if the record is free */
	bool looked_up;
	struct kallsyms *symbols; /* for a module: a reading made while it was loaded */
};

/* One entry of the last listing. */
struct tenant {
	struct loaded_code code; /* the name is the listing's */
	uint32_t owner;		 /* OWNER_IMAGE until it has been listed twice */
};

struct kernel_code {
	struct kernel_source source;
	struct bpf_programs programs;
	struct kernel_listing listing;
	VECTOR(struct tenant) tenants; /* by start */
	VECTOR(struct owner) owners;
	VECTOR(uint32_t) free_owners;
	VECTOR(struct kallsyms *) readings; /* the first has the image's symbols */
};

static int compare_tenants(const void *left, const void *right)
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
static const struct tenant *find_tenant(const struct kernel_code *code, uint64_t address)
{
	size_t after = partition_point(i, 0, code->tenants.size,
				       code->tenants.items[i].code.start <= address);
	const struct tenant *tenant = after ? &code->tenants.items[after - 1] : NULL;

	return tenant && address - tenant->code.start < tenant->code.size ? tenant : NULL;
}

/*
 * Only code that is in two listings running is sure to have held its addresses in between. Any
 * other may have shared them with code that came and went unseen.
 */
static uint32_t owner_since_last_listing(struct kernel_code *code, const struct loaded_code *loaded)
{
	const struct tenant *before = find_tenant(code, loaded->start);

	if (!before || !is_same_load(&before->code, loaded))
		return OWNER_IMAGE;
	if (before->owner != OWNER_IMAGE)
		return before->owner;

	struct owner owner = { .code = *loaded };

	owner.code.name = xstrdup(loaded->name);
	if (!code->free_owners.size) {
		vector_push(&code->owners, owner);
		return code->owners.size;
	}

	uint32_t id = code->free_owners.items[--code->free_owners.size];

	code->owners.items[id - 1] = owner;
	return id;
}

void kernel_code_refresh(struct kernel_code *code)
{
	struct kernel_listing listing = { 0 };
	typeof(code->tenants) tenants = { 0 };

	kernel_listing_add_modules(&listing, code->source.root);
	code->source.add_programs(&listing, &code->programs);
	vector_for_each(loaded, &listing.code)
		vector_push(&tenants,
			    (struct tenant){ *loaded, owner_since_last_listing(code, loaded) });
	vector_sort(&tenants, compare_tenants);
	vector_deinit(&code->tenants);
	kernel_listing_deinit(&code->listing);
	code->tenants = tenants;
	code->listing = listing;
}

struct kernel_code *kernel_code_new_from(const struct kernel_source *source)
{
	struct kernel_code *code = xcalloc(1, sizeof(*code));

	code->source = *source;
	kernel_code_refresh(code);
	return code;
}

struct kernel_code *kernel_code_new(void)
{
	return kernel_code_new_from(&(struct kernel_source){ "", kernel_listing_add_programs });
}

void kernel_code_free(struct kernel_code *code)
{
	if (!code)
		return;
	vector_for_each(owner, &code->owners)
		free(owner->code.name);
	vector_for_each(reading, &code->readings)
		kallsyms_free(*reading);
	vector_deinit(&code->owners);
	vector_deinit(&code->free_owners);
	vector_deinit(&code->readings);
	vector_deinit(&code->tenants);
	kernel_listing_deinit(&code->listing);
	bpf_programs_deinit(&code->programs);
	free(code);
}

static bool is_in_use(const struct kernel_code *code, const struct kallsyms *reading)
{
	vector_for_each(owner, &code->owners) {
		if (owner->symbols == reading)
			return true;
	}
	return false;
}

void kernel_code_forget_unloaded(struct kernel_code *code)
{
	auto_mem bool *loaded = xcalloc(code->owners.size + 1, sizeof(*loaded));
	size_t kept = 0;

	vector_for_each(tenant, &code->tenants)
		loaded[tenant->owner] = true;
	for (uint32_t id = 1; id <= code->owners.size; id++) {
		struct owner *owner = &code->owners.items[id - 1];

		if (loaded[id] || !owner->code.name)
			continue;
		free(owner->code.name);
		*owner = (struct owner){ 0 };
		vector_push(&code->free_owners, id);
	}
	vector_for_each(reading, &code->readings) {
		if (!kept || is_in_use(code, *reading))
			code->readings.items[kept++] = *reading;
		else
			kallsyms_free(*reading);
	}
	code->readings.size = kept;
}

uint32_t kernel_code_owner(const struct kernel_code *code, uint64_t address)
{
	const struct tenant *tenant = find_tenant(code, address);

	return tenant ? tenant->owner : OWNER_IMAGE;
}

static bool is_listed(const struct kernel_listing *listing, const struct loaded_code *wanted)
{
	for (size_t i = 0; i < listing->code.size; i++) {
		if (is_same_load(&listing->code.items[i], wanted))
			return true;
	}
	return false;
}

/* A reading speaks for the modules that were known before it and are still there after it. */
static void read_kallsyms(struct kernel_code *code)
{
	auto_mem char *path = xasprintf("%s/proc/kallsyms", code->source.root);
	auto_fclose FILE *stream = fopen(path, "re");
	struct kallsyms *symbols = kallsyms_read(stream, code->readings.size == 0);
	auto_kernel_listing struct kernel_listing after = { 0 };

	vector_push(&code->readings, symbols);
	kernel_listing_add_modules(&after, code->source.root);
	vector_for_each(owner, &code->owners) {
		if (owner->code.is_module && !owner->looked_up && is_listed(&after, &owner->code))
			owner->symbols = symbols;
		owner->looked_up = true;
	}
}

void kernel_code_read_ahead(struct kernel_code *code)
{
	/* A second listing makes the modules known, so that this reading serves them too. */
	kernel_code_refresh(code);
	read_kallsyms(code);
}

static struct kernel_name name_in_image(struct kernel_code *code, uint64_t address)
{
	if (!code->readings.size)
		read_kallsyms(code);

	const struct kallsyms *symbols = code->readings.items[0];
	struct kernel_function function = kallsyms_find(symbols, "", address);
	uint64_t base = kallsyms_image_base(symbols, address);
	const char *object =
		base || kallsyms_hidden(symbols) ? "[kernel.kallsyms]" : UNKNOWN_OBJECT;

	return (struct kernel_name){ object, function.name, function.start, base };
}

static struct kernel_name name_in_module(struct kernel_code *code, struct owner *module,
					 uint64_t address)
{
	struct kernel_function function = { 0 };

	if (!module->looked_up)
		read_kallsyms(code);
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

	struct owner *owner = &code->owners.items[owner_id - 1];

	if (!owner->code.name)
		return (struct kernel_name){ .object = UNKNOWN_OBJECT };
	if (owner->code.is_module)
		return name_in_module(code, owner, address);
	return (struct kernel_name){ "[bpf]", owner->code.name, owner->code.start,
				     owner->code.start };
}

bool kernel_code_hidden(const struct kernel_code *code)
{
	return code->readings.size && kallsyms_hidden(code->readings.items[0]);
}
