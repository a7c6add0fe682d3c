#include "report/assets.h"

#include <string.h>

#include "base/alloc.h"

#define ASSETS(X)       \
	X(page, html)   \
	X(page, css)    \
	X(colours, js)  \
	X(frames, js)   \
	X(graph, js)    \
	X(layout, js)   \
	X(main, js)     \
	X(parts, js)    \
	X(profile, js)  \
	X(state, js)    \
	X(summary, js)  \
	X(tables, js)   \
	X(timebar, css) \
	X(timebar, js)  \
	X(tracks, js)   \
	X(words, js)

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
