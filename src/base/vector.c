#include "base/vector.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"

void *vector_grow(void *items, size_t *capacity, size_t count, size_t item_size)
{
	if (items && count <= *capacity)
		return items;
	*capacity = MAX(count, *capacity + *capacity / 2 + 8);
	return xreallocarray(items, *capacity, item_size);
}

void *vector_set_size(void *items, size_t *size, size_t *capacity, size_t count, size_t item_size)
{
	char *grown = vector_grow(items, capacity, count, item_size);

	if (count > *size)
		memset(grown + *size * item_size, 0, (count - *size) * item_size);
	*size = count;
	return grown;
}

void vector_cleanup(void *vector)
{
	void *items;

	memcpy(&items, vector, sizeof(items));
	free(items);
}
