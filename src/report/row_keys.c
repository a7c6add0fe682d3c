/* What tells rows apart under the sort keys. */
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/intern.h"
#include "profile/labels.h"
#include "profile/language.h"
#include "report/callers.h"
#include "report/counting_sort.h"
#include "report/histogram.h"

/* In both keys, strings are ids, and whatever -s does not name is zero. */
struct group_key {
	uint32_t values[SORT_KEY_COUNT]; /* by key */
};

struct code_key {
	uint32_t dso, symbol, srcline;
	uint16_t language;
	uint8_t kind, inlined;
};

struct row_keys {
	const struct profile *profile;
	const struct report_options *options;
	bool uses[SORT_KEY_COUNT];
	struct intern strings, codes;
	/* Symbols are most of a profile's text, so they are known by a hash and not copied. */
	struct intern symbol_hashes;
	VECTOR(const char *) symbols;
	struct intern *groups; /* grows as label sets meet parents */
	uint32_t *label_groups;
	uint32_t *parents;  /* by node; NULL without that key */
	uint32_t *callers;  /* likewise */
	struct sites sites; /* labelled with codes */
};

static uint32_t string_key(struct row_keys *keys, enum sort_key key, const char *text)
{
	return keys->uses[key] ? intern_add_string(&keys->strings, name_or_unknown(text)) : 0;
}

static uint32_t symbol_key(struct row_keys *keys, const char *symbol)
{
	if (!keys->uses[SORT_SYMBOL])
		return 0;

	XXH128_hash_t hash = XXH3_128bits_withSeed(symbol, strlen(symbol), hash_seed);
	uint32_t id = intern_add(&keys->symbol_hashes, &hash, sizeof(hash));

	if (id == keys->symbols.size)
		vector_push(&keys->symbols, symbol);
	return id;
}

/* Code without lines stays apart by function. */
static uint32_t srcline_key(struct row_keys *keys, const struct report_site *site)
{
	if (!keys->uses[SORT_SRCLINE])
		return 0;

	auto_mem char *text = *site->file && site->line
				      ? xasprintf("%s:%u", basename(site->file), site->line)
				      : xasprintf("%s:?", site->symbol);
	return intern_add_string(&keys->strings, text);
}

static uint32_t code_of_site(const struct report_site *site, void *context)
{
	struct row_keys *keys = context;
	struct code_key key = {
		.dso = string_key(keys, SORT_DSO, site->dso),
		.symbol = symbol_key(keys, site->symbol),
		.srcline = srcline_key(keys, site),
		.language =
			keys->uses[SORT_SYMBOL] || keys->uses[SORT_LANGUAGE] ? site->language : 0,
		.inlined = keys->uses[SORT_SYMBOL] && site->inlined &&
			   inlined_has_own_row(keys->options, site->language),
		.kind = keys->uses[SORT_SYMBOL] && site->kind != CODE_JIT ? site->kind : CODE_USER,
	};

	return intern_add(&keys->codes, &key, sizeof(key));
}

static uint32_t value_of_label(struct row_keys *keys, uint32_t set, enum sort_key key)
{
	const struct label_column *column = sort_key_label(key);

	if (column->is_id)
		return label_id(keys->profile, set, column->label);

	const char *text = label_text(keys->profile, set, column->label);

	if (!*text && column->follows_cgroup && *label_text(keys->profile, set, LABEL_CGROUP))
		text = NO_VALUE_NAME;
	return string_key(keys, key, text);
}

static uint32_t group_of_labels(struct row_keys *keys, uint32_t set)
{
	struct group_key group = { 0 };

	for (unsigned int i = 0; i < keys->options->key_count; i++) {
		enum sort_key key = keys->options->keys[i];
		const char *label = sort_key_open_label(keys->options, key);
		char digits[LABEL_DIGITS];

		if (label)
			group.values[key] = string_key(
				keys, key, label_value(keys->profile, set, label, digits));
		else if (sort_key_label(key))
			group.values[key] = value_of_label(keys, set, key);
	}
	return intern_add(keys->groups, &group, sizeof(group));
}

struct row_keys *row_keys_new(const struct profile *profile, const struct report_options *options)
{
	struct row_keys *keys = xcalloc(1, sizeof(*keys));

	keys->profile = profile;
	keys->options = options;
	keys->groups = xmalloc(sizeof(*keys->groups));
	*keys->groups = INTERN_FIXED(struct group_key);
	keys->symbol_hashes = INTERN_FIXED(XXH128_hash_t);
	keys->codes = INTERN_FIXED(struct code_key);
	for (unsigned int i = 0; i < options->key_count; i++)
		keys->uses[options->keys[i]] = true;
	keys->label_groups = xcalloc(profile->label_set_count, sizeof(*keys->label_groups));
	for (uint32_t i = 0; i < profile->label_set_count; i++)
		keys->label_groups[i] = group_of_labels(keys, i);
	if (keys->uses[SORT_PARENT])
		keys->parents = selection_parents(profile, options, &keys->strings);
	if (keys->uses[SORT_CALLER])
		keys->callers = callers_of_nodes(profile, options, &keys->strings);
	if (keys->uses[SORT_SRCLINE])
		sites_init_by_line(&keys->sites, profile, options, code_of_site, keys);
	else
		sites_init(&keys->sites, profile, options, code_of_site, keys);
	intern_deinit(&keys->symbol_hashes);
	return keys;
}

void row_keys_free(struct row_keys *keys)
{
	if (!keys)
		return;
	intern_deinit(&keys->strings);
	vector_deinit(&keys->symbols);
	intern_deinit(keys->groups);
	free(keys->groups);
	free(keys->parents);
	free(keys->callers);
	intern_deinit(&keys->codes);
	sites_deinit(&keys->sites);
	free(keys->label_groups);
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
	uint32_t group = keys->label_groups[sample->labels];

	if (!keys->parents && !keys->callers)
		return group;

	struct group_key key = *(const struct group_key *)intern_key(keys->groups, group, NULL);

	key.values[SORT_PARENT] = keys->parents ? keys->parents[sample->stack] : 0;
	key.values[SORT_CALLER] = keys->callers ? keys->callers[sample->stack] : 0;
	return intern_add(keys->groups, &key, sizeof(key));
}

uint32_t *row_keys_order(const struct row_keys *keys, const struct selection *selection,
			 bool by_stack)
{
	const struct profile_sample *samples = selection->samples.items;
	uint32_t count = selection->samples.size;
	auto_mem uint32_t *in_tree =
		by_stack ? samples_in_tree_order(keys->profile, samples, count) : NULL;
	auto_mem uint32_t *groups = xcalloc(count, sizeof(*groups));

	for (uint32_t i = 0; i < count; i++)
		groups[i] = row_keys_group(keys, &samples[i]);
	return counting_sort(in_tree, count, groups, keys->groups->count);
}

struct key_value row_value(const struct row_keys *keys, const struct histogram_row *row,
			   enum sort_key key)
{
	const struct group_key *group = intern_key(keys->groups, row->group, NULL);
	const struct code_key *code = intern_key(&keys->codes, row->code, NULL);

	if (key == SORT_SYMBOL)
		return (struct key_value){ .text = keys->symbols.items[code->symbol],
					   .kind = code->kind,
					   .inlined = code->inlined,
					   .language = code->language };
	if (key == SORT_LANGUAGE)
		return (struct key_value){ .text = code->language ? language_names[code->language]
								  : "native" };
	if (sort_key_label(key) && sort_key_label(key)->is_id)
		return (struct key_value){ .number = group->values[key] };

	uint32_t text = key == SORT_DSO	      ? code->dso
			: key == SORT_SRCLINE ? code->srcline
					      : group->values[key];

	return (struct key_value){ .text = intern_string(&keys->strings, text) };
}
