#include "event/source_names.h"

#include "base/alloc.h"
#include "base/text.h"

static const char *const names[] = {
	[SOURCE_UPROBE] = "uprobe:",   [SOURCE_USDT] = "usdt:",	 [SOURCE_KPROBE] = "kprobe:",
	[SOURCE_LATENCY] = "latency:", [SOURCE_ALLOC] = "alloc", [SOURCE_LIVE] = "live",
	[SOURCE_WAKEUP] = "wakeup",
};

enum event_source source_named(const char *head, const char **place)
{
	for (enum event_source source = SOURCE_UPROBE; source < ARRAY_SIZE(names); source++) {
		if (source <= SOURCE_LATENCY ? starts_with(head, names[source])
					     : !strcasecmp(head, names[source])) {
			*place = head + strlen(names[source]);
			return source;
		}
	}
	return SOURCE_NONE;
}

/* Go's names hold import paths, so a slash starts terms only if a term follows it. */
static bool starts_terms(const char *slash)
{
	size_t key = strspn(slash + 1, "abcdefghijklmnopqrstuvwxyz-" BLANKS);

	return slash[1 + key] == '=' || (slash[1 + key] == '/' && strchr(",}", slash[2 + key]));
}

const char *source_head_end(const char *text)
{
	const char *end;
	enum event_source source = source_named(text, &end);

	if (!source || source > SOURCE_LATENCY)
		return NULL;
	for (int depth = 0; *end; end++) {
		if (!depth && (*end == ',' || *end == '}' || (*end == '/' && starts_terms(end))))
			break;
		/* Brackets that are never closed, as in "operator<", keep the rest. */
		depth += !!strchr("<({[", *end) - (depth && strchr(">)}]", *end));
	}
	return end;
}
