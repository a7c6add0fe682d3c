#include "base/intern.h"

#include <string.h>
#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/alloc.h"
#include "base/hash.h"

struct intern_slot {
	uint32_t hash;
	uint32_t id_plus_one;
};

uint64_t hash_seed;

__attribute__((constructor)) static void choose_hash_seed(void)
{
	hash_seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
}

void intern_deinit(struct intern *table)
{
	free(table->slots);
	vector_deinit(&table->bytes);
	vector_deinit(&table->ends);
	*table = (struct intern){ .key_size = table->key_size };
}

const void *intern_key(const struct intern *table, uint32_t id, size_t *size_or_null)
{
	size_t start = id * table->key_size, size = table->key_size;

	if (!size) {
		start = id ? table->ends.items[id - 1] : 0;
		size = table->ends.items[id] - start;
	}
	if (size_or_null)
		*size_or_null = size;
	return table->bytes.items + start;
}

static uint32_t hash_key(const void *key, size_t size)
{
	return size ? XXH3_64bits_withSeed(key, size, hash_seed) : 0;
}

/* The slot that holds the key, or the empty one where it belongs. */
static struct intern_slot *find_slot(const struct intern *table, const void *key, size_t size,
				     uint32_t hash)
{
	for (uint32_t i = hash;; i++) {
		struct intern_slot *slot = &table->slots[i & (table->slot_count - 1)];
		size_t held_size;

		if (!slot->id_plus_one)
			return slot;
		if (slot->hash != hash)
			continue;
		const void *held = intern_key(table, slot->id_plus_one - 1, &held_size);
		if (held_size == size && (!size || !memcmp(held, key, size)))
			return slot;
	}
}

static void grow_slots(struct intern *table)
{
	uint32_t count = table->slot_count ? 2 * table->slot_count : 16;
	struct intern_slot *slots = xreallocarray(NULL, count ?: SIZE_MAX, sizeof(*slots));

	/* A page from calloc() that is read before it is written would fault twice. */
	memset(slots, 0, count * sizeof(*slots));
	for (uint32_t old = 0; old < table->slot_count; old++) {
		uint32_t i = table->slots[old].hash;

		if (!table->slots[old].id_plus_one)
			continue;
		while (slots[i & (count - 1)].id_plus_one)
			i++;
		slots[i & (count - 1)] = table->slots[old];
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = count;
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
	if (table->count >= table->slot_count / 4 * 3)
		grow_slots(table);

	uint32_t hash = hash_key(key, size);
	struct intern_slot *slot = find_slot(table, key, size, hash);

	if (!slot->id_plus_one) {
		vector_reserve(&table->bytes, table->bytes.size + size);
		if (size)
			memcpy(table->bytes.items + table->bytes.size, key, size);
		table->bytes.size += size;
		if (!table->key_size)
			vector_push(&table->ends, table->bytes.size);
		*slot = (struct intern_slot){ hash, ++table->count };
	}
	return slot->id_plus_one - 1;
}

bool intern_find(const struct intern *table, const void *key, size_t size, uint32_t *id)
{
	if (!table->count)
		return false;

	const struct intern_slot *slot = find_slot(table, key, size, hash_key(key, size));

	*id = slot->id_plus_one - 1;
	return slot->id_plus_one;
}

void intern_prefetch(const struct intern *table, const void *key, size_t size)
{
	if (table->slots)
		__builtin_prefetch(&table->slots[hash_key(key, size) & (table->slot_count - 1)]);
}

size_t intern_memory(const struct intern *table)
{
	return table->bytes.size + table->ends.size * sizeof(size_t) +
	       table->slot_count * sizeof(*table->slots);
}

uint32_t intern_add_string(struct intern *table, const char *text)
{
	return intern_add(table, text, strlen(text) + 1);
}

const char *intern_string(const struct intern *table, uint32_t id)
{
	return intern_key(table, id, NULL);
}
