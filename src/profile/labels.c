#include "profile/labels.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"

bool is_task_label(const char *key)
{
	static const char *const keys[] = { LABEL_PID,	  LABEL_TID,  LABEL_CPU,      LABEL_COMM,
					    LABEL_CGROUP, LABEL_UNIT, LABEL_CONTAINER };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (!strcmp(key, keys[i]))
			return true;
	}
	return false;
}

bool is_reserved_label(const char *key)
{
	static const char *const keys[] = { LABEL_CMDLINE, LABEL_CUT,	     LABEL_GIL,
					    LABEL_TIME,	   LOST_LABEL,	     EMPTY_LABEL,
					    LABEL_WAIT,	   LABEL_LOCK,	     LABEL_DATA,
					    LABEL_LATENCY, LABEL_LOCK_PLACE, LABEL_SITE,
					    LABEL_RUN };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (!strcmp(key, keys[i]))
			return true;
	}
	return is_task_label(key);
}

static int by_key_then_heaviest(const void *left, const void *right)
{
	const struct value_share *a = left, *b = right;

	return compare_numbers(a->key, b->key) ?: compare_numbers(b->share, a->share) ?: compare_numbers(a->id, b->id);
}

size_t find_rare_values(struct value_share *values, size_t count, size_t most, bool *is_rare)
{
	size_t largest = 0;

	if (count)
		qsort(values, count, sizeof(*values), by_key_then_heaviest);
	for (size_t i = 0, rank = 0; i < count; i++) {
		rank = i && values[i].key == values[i - 1].key ? rank + 1 : 1;
		is_rare[values[i].id] = rank > most;
		largest = MAX(largest, rank);
	}
	return largest;
}

const char *label_text(const struct profile *profile, uint32_t set, const char *key)
{
	for (uint32_t i = profile->label_sets[set].count; i--;) {
		const struct profile_label *label = label_at(profile, set, i);

		if (label->text && !strcmp(label->key, key))
			return label->text;
	}
	return "";
}

int32_t label_id(const struct profile *profile, uint32_t set, const char *key)
{
	for (uint32_t i = profile->label_sets[set].count; i--;) {
		const struct profile_label *label = label_at(profile, set, i);

		if (!label->text && (uint64_t)label->number <= INT32_MAX &&
		    !strcmp(label->key, key))
			return label->number;
	}
	return TASK_UNKNOWN;
}

const char *label_shown(const struct profile_label *label, char digits[LABEL_DIGITS])
{
	if (label->text)
		return label->text;
	if (!strcmp(label->unit, LABEL_ADDRESS_UNIT))
		snprintf(digits, LABEL_DIGITS, "0x%" PRIx64, (uint64_t)label->number);
	else
		snprintf(digits, LABEL_DIGITS, "%" PRId64, label->number);
	return digits;
}

const char *label_value(const struct profile *profile, uint32_t set, const char *key,
			char digits[LABEL_DIGITS])
{
	for (uint32_t i = profile->label_sets[set].count; i--;) {
		if (!strcmp(label_at(profile, set, i)->key, key))
			return label_shown(label_at(profile, set, i), digits);
	}
	return NO_VALUE_NAME;
}

uint64_t samples_with_other_values(const struct profile *profile, const struct profile_event *event)
{
	auto_mem bool *has_other = xcalloc(profile->label_set_count, sizeof(*has_other));
	uint64_t count = 0;

	for (uint32_t set = 0; set < profile->label_set_count; set++) {
		for (uint32_t i = 0; i < profile->label_sets[set].count; i++)
			has_other[set] |=
				!strcmp(label_at(profile, set, i)->text ?: "", OTHER_VALUE_NAME);
	}
	for (size_t i = 0; i < event->sample_count; i++)
		count += has_other[event->samples[i].labels] ? event->samples[i].count : 0;
	return count;
}

bool profile_has_label(const struct profile *profile, const char *key, const char *text)
{
	for (uint32_t i = 0; i < profile->label_count; i++) {
		const struct profile_label *label = &profile->labels[i];

		if (label->text && !strcmp(label->key, key) &&
		    (!text || !strcmp(label->text, text)))
			return true;
	}
	return false;
}
