#include "report/assets.h"

#include <string.h>

#include "base/alloc.h"

#define ASSETS(X)       \
	X(colours, js)  \
	X(columns, js)  \
	X(focus, js)    \
	X(frames, js)   \
	X(graph, js)    \
	X(latency, css) \
	X(latency, js)  \
	X(layout, js)   \
	X(main, js)     \
	X(names, js)    \
	X(packed, js)   \
	X(page, css)    \
	X(page, html)   \
	X(parts, js)    \
	X(pattern, js)  \
	X(profile, js)  \
	X(search, js)   \
	X(state, js)    \
	X(summary, js)  \
	X(tables, js)   \
	X(timebar, css) \
	X(timebar, js)  \
	X(tracks, js)   \
	X(tree, js)     \
	X(words, js)    \
	X(writer, js)

#define EMBED(stem, ending) EMBED_ASSET("src/report/page", stem, ending)

ASSETS(EMBED)

static const struct asset assets[] = { ASSETS(ASSET_ENTRY) };

const char *asset_text(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(assets); i++) {
		if (strlen(assets[i].name) == length && !memcmp(assets[i].name, name, length))
			return assets[i].text;
	}
	return NULL;
}
