#include "binary/symbol_table.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "binary/alias.h"

#define RADIX_BITS 11
#define RADIX (1u << RADIX_BITS)

/* A stretch of one symbol, which is all of it unless other symbols lie inside. */
struct symbol_range {
	uint32_t from, to;
	uint32_t start;
	uint32_t name;
};

void symbol_list_deinit(struct symbol_list *list)
{
	vector_deinit(&list->symbols);
	vector_deinit(&list->names);
}

int symbol_list_compare(const struct symbol_list *list, const struct listed_symbol *a,
			const struct listed_symbol *b)
{
	return compare_numbers(a->kind, b->kind) ?:
	       compare_numbers(a->borrowed, b->borrowed) ?:
	       compare_aliases(list->names.items + a->name, a->binding,
			       list->names.items + b->name, b->binding);
}

/* A radix sort, because qsort() would take longer than all the rest of opening a large binary. */
static void sort_by_start(struct symbol_list *list)
{
	size_t count = list->symbols.size;
	auto_mem struct listed_symbol *spare = xreallocarray(NULL, count + 1, sizeof(*spare));

	for (int shift = 0; shift < 32; shift += RADIX_BITS) {
		struct listed_symbol *unsorted = list->symbols.items;
		uint32_t places[RADIX + 1] = { 0 };

		for (size_t i = 0; i < count; i++)
			places[(unsorted[i].start >> shift) % RADIX + 1]++;
		for (size_t digit = 1; digit < RADIX; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			spare[places[(unsorted[i].start >> shift) % RADIX]++] = unsorted[i];
		list->symbols.items = spare;
		spare = unsorted;
	}
	list->symbols.capacity = count;
}

/* Outer symbols first, and of those with the same extent the best name first. */
static int compare_at_one_start(const void *left, const void *right, void *list)
{
	const struct listed_symbol *a = left, *b = right;

	return compare_numbers(a->kind, b->kind) ?:
	       compare_numbers(b->end, a->end)	 ?:
						   symbol_list_compare(list, a, b);
}

static void sort_symbols(struct symbol_list *list)
{
	sort_by_start(list);

	struct listed_symbol *symbols = list->symbols.items;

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
							   symbol->name });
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

		if (holder && adds_nothing(symbol, holder))
			continue;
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

static void keep_names(struct symbol_table *table, struct symbol_list *list)
{
	size_t needed = 0;

	vector_for_each(range, &table->ranges) {
		needed += strlen(list->names.items + range->name) + 1;
		/* Names may share their tails, and then copying each could take any amount. */
		if (needed >= list->names.size - list->names.size / 16) {
			table->names_size = list->names.size;
			table->names = xreallocarray(take(list->names.items), table->names_size, 1);
			return;
		}
	}
	char *next = table->names = xmalloc(needed + 1);

	table->names_size = needed;
	vector_for_each(range, &table->ranges) {
		const char *name = list->names.items + range->name;

		range->name = next - table->names;
		next = stpcpy(next, name) + 1;
	}
}

struct symbol_table symbol_table_build(struct symbol_list *list)
{
	struct symbol_table table = { 0 };

	sort_symbols(list);
	make_ranges(&table, list);
	vector_deinit(&list->symbols);
	keep_names(&table, list);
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
		*symbol = (struct symbol){ table->names + range->name, range->start };
	return range;
}

size_t symbol_table_bytes(const struct symbol_table *table)
{
	return table->ranges.capacity * sizeof(struct symbol_range) + table->names_size;
}
