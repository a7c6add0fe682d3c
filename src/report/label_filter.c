#include "report/label_filter.h"

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "profile/labels.h"

#define MAX_LISTED_KEYS 24

struct condition {
	const char *key; /* not terminated */
	size_t key_length;
	const char *value;
	bool is_negated;
};

/* KEY alone is KEY!=[none]. */
static struct condition condition_of(const char *text)
{
	text += strspn(text, BLANKS);

	size_t length = strcspn(text, "=");
	struct condition condition = { text, length, NO_VALUE_NAME, true };

	if (text[length]) {
		condition.value = text + length + 1;
		condition.is_negated = length && text[length - 1] == '!';
		condition.key_length -= condition.is_negated;
	}
	while (condition.key_length && strchr(BLANKS, text[condition.key_length - 1]))
		condition.key_length--;
	return condition;
}

int report_parse_label(const char *text, struct report_options *options, struct error *err)
{
	struct condition condition = condition_of(text);

	if (!condition.key_length || !*condition.value)
		return error_usage(
			err,
			"bad label '%.200s': write KEY=VALUE, KEY!=VALUE, KEY for any value, or KEY=" NO_VALUE_NAME,
			text);
	for (size_t i = 0; i < MAX_LABEL_FILTERS; i++) {
		if (!options->filters.labels[i]) {
			options->filters.labels[i] = text;
			return 0;
		}
	}
	return error_usage(err,
			   "--label can be given at most %d times: sort with -s label:KEY instead",
			   MAX_LABEL_FILTERS);
}

static bool is_about(const struct condition *condition, const char *key, size_t length)
{
	return condition->key_length == length && !memcmp(condition->key, key, length);
}

/* Another tool's sample may have several values under a key. */
static bool has_value(const struct profile *profile, uint32_t set,
		      const struct condition *condition)
{
	char digits[LABEL_DIGITS];
	bool has_key = false;

	for (uint32_t i = 0; i < profile->label_sets[set].count; i++) {
		const struct profile_label *label = label_at(profile, set, i);

		if (!is_about(condition, label->key, strlen(label->key)))
			continue;
		if (!strcmp(label_shown(label, digits), condition->value))
			return true;
		has_key = true;
	}
	return !has_key && !strcmp(condition->value, NO_VALUE_NAME);
}

#define for_each_filter(text, filters)                    \
	for (const char *const *text = (filters)->labels; \
	     text < (filters)->labels + MAX_LABEL_FILTERS && *text; text++)

static bool has_any_wanted(const struct report_filters *filters, const struct profile *profile,
			   uint32_t set, const struct condition *like)
{
	for_each_filter(text, filters) {
		struct condition condition = condition_of(*text);

		if (!condition.is_negated && is_about(&condition, like->key, like->key_length) &&
		    has_value(profile, set, &condition))
			return true;
	}
	return false;
}

bool label_filter_passes(const struct report_filters *filters, const struct profile *profile,
			 uint32_t set)
{
	for_each_filter(text, filters) {
		struct condition condition = condition_of(*text);

		if (condition.is_negated ? has_value(profile, set, &condition)
					 : !has_any_wanted(filters, profile, set, &condition))
			return false;
	}
	return true;
}

static bool note_unknown_key(const struct profile *profile, const char *key)
{
	auto_intern struct intern keys = { 0 };
	auto_mem char *list = xstrdup("");

	for (uint32_t i = 0; i < profile->label_count; i++) {
		if (!strcmp(profile->labels[i].key, key))
			return false;
		intern_add_string(&keys, profile->labels[i].key);
	}
	for (uint32_t id = 0; id < keys.count && id < MAX_LISTED_KEYS; id++) {
		auto_mem char *before = list;

		list = xasprintf("%s%s%.60s", before, id ? ", " : "", intern_string(&keys, id));
	}
	note("no sample has the label '%.200s': the profile has %s%s", key,
	     keys.count ? list : "no labels", keys.count > MAX_LISTED_KEYS ? " and more" : "");
	return true;
}

static bool is_met(const struct profile *profile, const struct condition *condition)
{
	for (uint32_t set = 0; set < profile->label_set_count; set++) {
		if (has_value(profile, set, condition))
			return true;
	}
	return false;
}

void label_filter_note_unmatched(const struct profile *profile,
				 const struct report_options *options)
{
	if (!profile_has_samples(profile))
		return;
	for (unsigned int i = 0; i < options->key_count; i++) {
		if (options->keys[i] == SORT_CMDLINE &&
		    !profile_has_label(profile, LABEL_CMDLINE, NULL))
			note("no sample has a command line: record with --cmdline");
		if (sort_key_open_label(options, options->keys[i]))
			note_unknown_key(profile, sort_key_open_label(options, options->keys[i]));
	}
	for_each_filter(text, &options->filters) {
		struct condition condition = condition_of(*text);
		auto_mem char *key = xstrndup(condition.key, condition.key_length);

		if (!note_unknown_key(profile, key) && !condition.is_negated &&
		    !is_met(profile, &condition))
			note("--label '%.200s' matches nothing: -s label:%.200s shows the values",
			     *text, key);
	}
}
