/*
 * Maps keys to dense ids: 0, 1, 2... in order of first appearance. Keep whatever belongs to a key
 * in a vector with the same index. Keys are compared bytewise, so they must have no padding.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

/* A zeroed table is empty and takes keys of any length. */
struct intern {
	size_t key_size; /* set this first if all keys have one size, to save 8 bytes a key */
	uint32_t count;
	uint32_t slot_count;
	struct intern_slot *slots;
	VECTOR(char) bytes;
	VECTOR(size_t) ends;
};

#define INTERN_FIXED(type) ((struct intern){ .key_size = sizeof(type) })
#define auto_intern __attribute__((cleanup(intern_deinit)))

/* Empties the table, which stays usable. */
void intern_deinit(struct intern *table);

/* Returns the key's id, which equals the earlier `count` if the key is new. */
uint32_t intern_add(struct intern *table, const void *key, size_t size);
bool intern_find(const struct intern *table, const void *key, size_t size, uint32_t *id);
/* Has the CPU fetch what adding or finding the key will read. */
void intern_prefetch(const struct intern *table, const void *key, size_t size);

/* Valid until the next addition. Keys lie end to end, so keys of one type are aligned for it. */
const void *intern_key(const struct intern *table, uint32_t id, size_t *size_or_null);

/* The memory that it uses. */
size_t intern_memory(const struct intern *table);

uint32_t intern_add_string(struct intern *table, const char *text);
const char *intern_string(const struct intern *table, uint32_t id);
