/* The files of serve/page/, which also use some of report/page/. */
#include <string.h>

#include "base/alloc.h"
#include "report/assets.h"
#include "serve/routes.h"

#define FILES(X)         \
	X(activity, js)  \
	X(address, js)   \
	X(axis, js)      \
	X(chart, js)     \
	X(controls, js)  \
	X(coverage, js)  \
	X(daemon, js)    \
	X(dom, js)       \
	X(downloads, js) \
	X(feed, js)      \
	X(history, css)  \
	X(history, js)   \
	X(index, html)   \
	X(palette, js)   \
	X(picker, js)    \
	X(plot, js)      \
	X(rates, js)     \
	X(spans, js)     \
	X(status, js)    \
	X(token, js)     \
	X(viewer, js)

#define EMBED(stem, ending) EMBED_ASSET("src/serve/page", stem, ending)

FILES(EMBED)

static const struct asset files[] = { FILES(ASSET_ENTRY) };

int route_page(struct exchange *exchange, struct error *err __attribute__((unused)))
{
	exchange->type = HTML_TYPE;
	fputs(asset_index_html, exchange->body);
	return 0;
}

int route_file(struct exchange *exchange, struct error *err)
{
	const char *name = exchange->path + strlen(FILES_PATH);
	const char *text = asset_text(name, strlen(name));
	const char *ending = strrchr(name, '.') ?: "";

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (!strcmp(name, files[i].name))
			text = files[i].text;
	}
	if (!text || !strcmp(ending, ".html"))
		return refuse(exchange, MHD_HTTP_NOT_FOUND, err, "the page has no such file");
	exchange->type = strcmp(ending, ".css") ? "text/javascript; charset=utf-8"
						: "text/css; charset=utf-8";
	fputs(text, exchange->body);
	return 0;
}
