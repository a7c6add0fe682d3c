#include "tui/scope.h"

#include <string.h>

#include "base/alloc.h"

void scope_deinit(struct scope *scope)
{
	for (int key = 0; key < SORT_KEY_COUNT; key++)
		free((char *)scope->values[key].text);
	*scope = (struct scope){ 0 };
}

bool scope_is_everything(const struct scope *scope)
{
	return !memchr(scope->uses, true, sizeof(scope->uses));
}

void scope_narrow(struct scope *scope, enum sort_key key, struct key_value value)
{
	if (key == SORT_DSO || key == SORT_SYMBOL || key == SORT_SRCLINE || key == SORT_LANGUAGE)
		return;
	free((char *)scope->values[key].text);
	value.text = value.text ? xstrdup(value.text) : NULL;
	scope->uses[key] = true;
	scope->values[key] = value;
}

static bool takes_in(const struct scope *scope, const struct row_keys *keys,
		     const struct profile_sample *sample)
{
	const struct histogram_row row = { .group = row_keys_group(keys, sample) };

	for (int key = 0; key < SORT_KEY_COUNT; key++) {
		if (!scope->uses[key])
			continue;

		struct key_value wanted = scope->values[key], found = row_value(keys, &row, key);

		if (wanted.text ? strcmp(wanted.text, found.text) != 0
				: wanted.number != found.number)
			return false;
	}
	return true;
}

struct profile_sample *scope_select(const struct scope *scope, const struct profile *profile,
				    const struct report_options *options,
				    struct profile_event *event)
{
	struct report_options by_scope = *options;

	if (scope_is_everything(scope))
		return NULL;
	by_scope.key_count = 0;
	for (int key = 0; key < SORT_KEY_COUNT; key++) {
		if (scope->uses[key])
			by_scope.keys[by_scope.key_count++] = key;
	}

	auto_free(row_keys) struct row_keys *keys = row_keys_new(profile, &by_scope);
	struct profile_sample *samples = xcalloc(event->sample_count, sizeof(*samples));
	struct profile_event part = { .info = event->info, .samples = samples };

	for (size_t i = 0; i < event->sample_count; i++) {
		const struct profile_sample *sample = &event->samples[i];

		if (takes_in(scope, keys, sample)) {
			samples[part.sample_count++] = *sample;
			part.reported += sample->count;
			part.weight += sample->weight;
		}
	}
	*event = part;
	return samples;
}

char *scope_describe(const struct scope *scope, const struct report_options *options)
{
	char *text = xstrdup("");

	for (int key = 0; key < SORT_KEY_COUNT; key++) {
		if (!scope->uses[key])
			continue;

		auto_mem char *before = text;
		auto_mem char *number = xasprintf("%d", scope->values[key].number);

		text = xasprintf("%s%s%s %s", before, *before ? ", " : "",
				 sort_key_name(options, key), scope->values[key].text ?: number);
	}
	return text;
}
