#include "report/assets.h"

#include <string.h>

#include "base/alloc.h"

#define ASSETS(X)      \
	X(page, html)  \
	X(page, css)   \
	X(colours, js) \
	X(frames, js)  \
	X(graph, js)   \
	X(layout, js)  \
	X(main, js)    \
	X(profile, js) \
	X(state, js)   \
	X(summary, js) \
	X(tables, js)  \
	X(words, js)

#define EMBED(stem, ending)                                                                \
	extern const char asset_##stem##_##ending[] __attribute__((visibility("hidden"))); \
	__asm__(".pushsection .rodata\n"                                                   \
		".globl asset_" #stem "_" #ending "\n"                                     \
		"asset_" #stem "_" #ending ":\n"                                           \
		".incbin \"src/report/page/" #stem "." #ending "\"\n"                      \
		".byte 0\n"                                                                \
		".popsection\n");
#define ENTRY(stem, ending) { #stem "." #ending, asset_##stem##_##ending },

ASSETS(EMBED)

static const struct {
	const char *name, *text;
} assets[] = { ASSETS(ENTRY) };

const char *asset_text(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(assets); i++) {
		if (strlen(assets[i].name) == length && !memcmp(assets[i].name, name, length))
			return assets[i].text;
	}
	return NULL;
}
