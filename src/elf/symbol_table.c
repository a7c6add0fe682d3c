#include "elf/symbol_table.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "elf/alias.h"

#define MAX_NAME_BYTES 16384
#define RADIX_BITS 11
#define RADIX (1u << RADIX_BITS)

/* A stretch of one symbol, which is all of it unless other symbols lie inside. */
struct symbol_range {
	uint32_t from, to;
	uint32_t start;
	uint32_t name : 31, is_shared : 1;
};

void symbol_list_deinit(struct symbol_list *list)
{
	vector_deinit(&list->symbols);
	vector_deinit(&list->names);
}

int symbol_list_compare(const struct symbol_list *list, const struct listed_symbol *a,
			const struct listed_symbol *b)
{
	int order = compare_numbers(a->kind, b->kind) ?: compare_numbers(a->borrowed, b->borrowed);

	return order
		       ?: compare_aliases(list->names.items + a->name, a->binding,
					  list->names.items + b->name, b->binding);
}

static uint32_t digit_of(const char *item, int shift)
{
	return (*(const uint32_t *)item >> shift) % RADIX;
}

/*
 * Sorts items by the uint32_t that they start with, and frees the old array. qsort() would take
 * longer than all the rest of opening a large binary.
 */
static inline __attribute__((always_inline)) void *radix_sorted(void *items, size_t count,
								size_t size)
{
	auto_mem char *spare = xreallocarray(NULL, count + 1, size);

	for (int shift = 0; shift < 32; shift += RADIX_BITS) {
		char *unsorted = items;
		uint32_t places[RADIX + 1] = { 0 };

		for (size_t i = 0; i < count; i++)
			places[digit_of(unsorted + i * size, shift) + 1]++;
		for (size_t digit = 1; digit < RADIX; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			memcpy(spare + places[digit_of(unsorted + i * size, shift)]++ * size,
			       unsorted + i * size, size);
		items = spare;
		spare = unsorted;
	}
	return items;
}

/* Outer symbols first, and of those with the same extent the best name first. */
static int compare_at_one_start(const void *left, const void *right, void *list)
{
	const struct listed_symbol *a = left, *b = right;
	int order = compare_numbers(a->kind, b->kind) ?: compare_numbers(b->end, a->end);

	return order ?: symbol_list_compare(list, a, b);
}

static void sort_symbols(struct symbol_list *list)
{
	struct listed_symbol *symbols =
		radix_sorted(list->symbols.items, list->symbols.size, sizeof(*symbols));

	list->symbols.items = symbols;
	list->symbols.capacity = list->symbols.size;
	for (size_t first = 0, next = 0; first < list->symbols.size; first = next) {
		while (next < list->symbols.size && symbols[next].start == symbols[first].start)
			next++;
		if (next - first > 1)
			qsort_r(symbols + first, next - first, sizeof(*symbols),
				compare_at_one_start, list);
	}
}

/* A sweep over sorted symbols, in which the one that started last owns each byte. */
struct sweep {
	struct symbol_table *table;
	VECTOR(struct listed_symbol *) open;
	uint32_t position;
};

/* Returns the symbol that holds the new position, if any. */
static struct listed_symbol *sweep_to(struct sweep *sweep, uint32_t position)
{
	struct listed_symbol *holder = NULL;

	while (sweep->open.size && !holder) {
		struct listed_symbol *symbol = sweep->open.items[sweep->open.size - 1];
		uint32_t to = MIN(symbol->end, position);

		if (to > sweep->position) {
			vector_push(&sweep->table->ranges,
				    (struct symbol_range){ sweep->position, to, symbol->start,
							   symbol->name, symbol->is_shared });
			sweep->position = to;
		}
		if (symbol->end > position)
			holder = symbol;
		else
			sweep->open.size--;
	}
	sweep->position = position;
	return holder;
}

static bool adds_nothing(const struct listed_symbol *symbol, const struct listed_symbol *holder)
{
	if (holder->start == symbol->start)
		return symbol->kind != SYMBOL_SIZED || symbol->end == holder->end;
	return symbol->kind == SYMBOL_LABEL ||
	       (symbol->kind != SYMBOL_SIZED && holder->kind == SYMBOL_SIZED);
}

static void make_ranges(struct symbol_table *table, struct symbol_list *list)
{
	struct sweep sweep = { .table = table };

	vector_reserve(&table->ranges, list->symbols.size);
	vector_for_each(symbol, &list->symbols) {
		struct listed_symbol *holder = sweep_to(&sweep, symbol->start);

		if (holder && adds_nothing(symbol, holder)) {
			holder->is_shared |=
				symbol->kind == SYMBOL_SIZED && !holder->indirect &&
				strncmp(list->names.items + symbol->name,
					list->names.items + holder->name, MAX_NAME_BYTES) != 0;
			continue;
		}
		/* One unwind entry may cover several assembly functions. */
		if (holder && holder->kind == SYMBOL_MEASURED)
			holder->end = symbol->start;
		vector_push(&sweep.open, symbol);
	}
	sweep_to(&sweep, UINT32_MAX);
	vector_deinit(&sweep.open);
	table->ranges.capacity = table->ranges.size + 1;
	table->ranges.items = xreallocarray(table->ranges.items, table->ranges.capacity,
					    sizeof(struct symbol_range));
}

struct name_use {
	uint32_t name, range;
};

/* Moves the names in use to the front. In place, because touching new memory is the main cost. */
static void keep_names(struct symbol_table *table, char *names)
{
	size_t count = table->ranges.size, from = 0, from_end = 0, to = 0;
	auto_mem struct name_use *uses = xreallocarray(NULL, count + 1, sizeof(*uses));

	for (size_t i = 0; i < count; i++)
		uses[i] = (struct name_use){ table->ranges.items[i].name, i };
	uses = radix_sorted(uses, count, sizeof(*uses));
	for (size_t i = 0; i < count; i++) {
		/* Otherwise it is the tail of the name just moved, and stays so. */
		if (uses[i].name >= from_end) {
			size_t length = strnlen(names + uses[i].name, MAX_NAME_BYTES);

			from = uses[i].name;
			from_end = from + length + 1;
			to = table->names_size;
			memmove(names + to, names + from, length);
			names[to + length] = '\0';
			table->names_size += length + 1;
		}
		table->ranges.items[uses[i].range].name = to + (uses[i].name - from);
	}
	table->names = xreallocarray(names, table->names_size + 1, 1);
}

struct symbol_table symbol_table_build(struct symbol_list *list)
{
	struct symbol_table table = { 0 };

	sort_symbols(list);
	make_ranges(&table, list);
	vector_deinit(&list->symbols);
	keep_names(&table, take(list->names.items));
	return table;
}

void symbol_table_deinit(struct symbol_table *table)
{
	vector_deinit(&table->ranges);
	free(take(table->names));
	table->names_size = 0;
}

static int compare_offset_to_range(const void *key, const void *item)
{
	uint64_t offset = *(const uint64_t *)key;
	const struct symbol_range *range = item;

	return offset < range->from ? -1 : offset >= range->to;
}

bool symbol_table_find(const struct symbol_table *table, uint64_t offset, struct symbol *symbol)
{
	if (!table->ranges.size)
		return false;
	const struct symbol_range *range = bsearch(&offset, table->ranges.items, table->ranges.size,
						   sizeof(*range), compare_offset_to_range);

	if (range)
		*symbol = (struct symbol){ table->names + range->name, range->start,
					   range->is_shared };
	return range;
}

size_t symbol_table_bytes(const struct symbol_table *table)
{
	return table->ranges.capacity * sizeof(struct symbol_range) + table->names_size;
}
