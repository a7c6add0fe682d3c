#include "profile/labels.h"

#include <string.h>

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
