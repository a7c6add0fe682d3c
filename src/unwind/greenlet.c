#include "unwind/greenlet.h"

#include "base/text.h"

/* The first may have been inlined into the second. The last is from before greenlet 2. */
static bool is_first_function(const char *name)
{
	return starts_with(name, "_ZN8greenlet12UserGreenlet15inner_bootstrap") ||
	       starts_with(name, "_ZN8greenlet12UserGreenlet13g_initialstub") ||
	       starts_with(name, "g_initialstub");
}

void set_greenlet_roots(struct chunk *chunk, struct nearby_symbols *symbols,
			const struct fde_list *list)
{
	struct symbol symbol;

	if (!starts_with(basename(symbols->object->path), "_greenlet."))
		return;
	vector_for_each(fde, &list->fdes) {
		if (nearby_symbols_find(symbols, fde->start, &symbol) &&
		    is_first_function(symbol.name))
			chunk_set_kind(chunk, fde->start, fde->end, RULE_END);
	}
}
