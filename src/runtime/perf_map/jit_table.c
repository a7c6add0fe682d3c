/*
 * Entries overlap and arrive in any order. Each goes into the bucket of its start, among buckets of
 * the least power of two that is as wide as it is, so an address has two buckets of each width.
 */
#include "runtime/perf_map/jit_table.h"

#include <string.h>
#include <sys/param.h>

#define LOWEST_LEVEL 6
/* Bounds a lookup in a file that piles its entries on one spot. */
#define MAX_STEPS 4096
#define BYTES_PER_KEY 24

struct jit_entry {
	uint64_t start;
	struct time_span born;
	uint32_t size, name;
	uint32_t older; /* in its bucket: an index plus one */
};

void jit_table_deinit(struct jit_table *table)
{
	vector_deinit(&table->entries);
	intern_deinit(&table->names);
	intern_deinit(&table->buckets);
	vector_deinit(&table->newest);
	table->levels = 0;
}

static uint64_t bucket_key(unsigned level, uint64_t number)
{
	return number << LOWEST_LEVEL | level;
}

void jit_table_add(struct jit_table *table, const struct jit_code *code)
{
	size_t length = strnlen(code->name, MIN(code->name_bytes, JIT_MAX_NAME_BYTES));
	char name[JIT_MAX_NAME_BYTES + 1];
	unsigned level = LOWEST_LEVEL;

	if (!length || !code->size || code->size > UINT32_MAX)
		return;
	/* Before `name` changes the table: a moved entry's name lies in it. */
	memcpy(name, code->name, length);
	name[length] = '\0';
	while (code->size > 1ULL << level)
		level++;

	uint64_t key = bucket_key(level, code->start >> level);

	table->buckets.key_size = sizeof(key);

	uint32_t bucket = intern_add(&table->buckets, &key, sizeof(key));

	vector_resize(&table->newest, table->buckets.count);
	vector_push(&table->entries,
		    (struct jit_entry){ .start = code->start,
					.born = code->born,
					.size = code->size,
					.name = intern_add_string(&table->names, name),
					.older = table->newest.items[bucket] });
	table->newest.items[bucket] = table->entries.size;
	table->levels |= 1ULL << level;
}

struct search {
	uint64_t address, from_ns;
	size_t steps;
	/* The newest entry that was surely there at `from_ns`, which hides all before it. */
	const struct jit_entry *certain;
	size_t count;
	const struct jit_entry *found[MAX_STEPS];
};

static void search_bucket(const struct jit_table *table, uint64_t key, struct search *search)
{
	uint32_t bucket;

	if (!intern_find(&table->buckets, &key, sizeof(key), &bucket))
		return;
	for (uint32_t next = table->newest.items[bucket]; next && search->steps < MAX_STEPS;) {
		const struct jit_entry *entry = &table->entries.items[next - 1];

		if (search->certain && entry < search->certain)
			return;
		search->steps++;
		next = entry->older;
		if (search->address < entry->start || search->address - entry->start >= entry->size)
			continue;
		search->found[search->count++] = entry;
		if (entry->born.last_ns <= search->from_ns)
			search->certain = entry;
	}
}

/* A file without timestamps may list code only after it has run, as Java's does. */
static uint64_t latest_birth(const struct search *search, struct time_span span)
{
	const struct jit_entry *oldest = NULL;

	for (size_t i = 0; i < search->count; i++) {
		if (!oldest || search->found[i] < oldest)
			oldest = search->found[i];
	}
	if (!oldest || oldest->born.first_ns == oldest->born.last_ns)
		return span.last_ns;
	return MAX(span.last_ns, oldest->born.first_ns);
}

struct jit_answer jit_table_find(const struct jit_table *table, uint64_t address,
				 struct time_span span)
{
	const struct jit_entry *chosen = NULL;
	struct search search;

	search.address = address;
	search.from_ns = span.first_ns;
	search.steps = search.count = 0;
	search.certain = NULL;
	for (uint64_t levels = table->levels; levels; levels &= levels - 1) {
		unsigned level = __builtin_ctzll(levels);

		search_bucket(table, bucket_key(level, address >> level), &search);
		search_bucket(table, bucket_key(level, (address >> level) - 1), &search);
	}
	if (search.steps == MAX_STEPS)
		return (struct jit_answer){ .verdict = JIT_AMBIGUOUS };

	uint64_t until_ns = latest_birth(&search, span);

	for (size_t i = 0; i < search.count; i++) {
		const struct jit_entry *entry = search.found[i];

		if ((search.certain && entry < search.certain) || entry->born.first_ns > until_ns)
			continue;
		if (chosen && chosen->name != entry->name)
			return (struct jit_answer){ .verdict = JIT_AMBIGUOUS };
		chosen = entry;
	}
	if (!chosen)
		return (struct jit_answer){ .verdict = JIT_UNLISTED };
	return (struct jit_answer){ JIT_NAMED, intern_string(&table->names, chosen->name),
				    chosen->start };
}

size_t jit_table_bytes(const struct jit_table *table)
{
	return table->entries.size * sizeof(struct jit_entry) + table->names.bytes.size +
	       ((size_t)table->names.count + table->buckets.count) * BYTES_PER_KEY;
}
