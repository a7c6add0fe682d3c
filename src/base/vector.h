/* A typed, growing array. A zeroed vector is empty. */
#pragma once

#include <stdlib.h>

#define VECTOR(type)                   \
	struct {                       \
		type *items;           \
		size_t size, capacity; \
	}

/* Makes room for `count` items in all. */
#define vector_reserve(vector, count)                                                        \
	((void)((vector)->items = vector_grow((vector)->items, &(vector)->capacity, (count), \
					      sizeof(*(vector)->items))))

/* Items beyond the old size are zeroed. */
#define vector_resize(vector, count)                                                           \
	((void)((vector)->items =                                                              \
			vector_set_size((vector)->items, &(vector)->size, &(vector)->capacity, \
					(count), sizeof(*(vector)->items))))

#define vector_push(vector, ...)                                    \
	do {                                                        \
		typeof(*(vector)->items) pushed_ = (__VA_ARGS__);   \
		if ((vector)->size == (vector)->capacity)           \
			vector_reserve(vector, (vector)->size + 1); \
		(vector)->items[(vector)->size++] = pushed_;        \
	} while (0)

#define vector_for_each(item, vector)                          \
	for (typeof(*(vector)->items) *item = (vector)->items; \
	     item && item < (vector)->items + (vector)->size; item++)

#define vector_sort(vector, compare)                                                         \
	((vector)->size                                                                      \
		 ? qsort((vector)->items, (vector)->size, sizeof(*(vector)->items), compare) \
		 : (void)0)

#define vector_deinit(vector)                                  \
	((void)(free((vector)->items), (vector)->items = NULL, \
		(vector)->size = (vector)->capacity = 0))

/* A scope guard for a vector: `items` is its first member. */
#define auto_vector __attribute__((cleanup(vector_cleanup)))

/* For comparison functions: -1, 0 or 1. */
#define compare_numbers(a, b) (((a) > (b)) - ((a) < (b)))

void *vector_grow(void *items, size_t *capacity, size_t count, size_t item_size)
	__attribute__((returns_nonnull));
void *vector_set_size(void *items, size_t *size, size_t *capacity, size_t count, size_t item_size)
	__attribute__((returns_nonnull));
void vector_cleanup(void *vector);
