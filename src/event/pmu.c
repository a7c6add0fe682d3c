#include "event/pmu.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "base/text.h"

#define UNCORE_PREFIX "uncore_"

/* Some bits of a config word, filled from the lowest. */
struct format_field {
	int word;
	uint64_t mask;
};

static bool read_cpus(struct pmu *pmu, const char *file)
{
	auto_mem char *line = sysfs_line(AT_FDCWD, "%s/%s", pmu->path, file);

	return line && parse_cpu_list(line, &pmu->cpus);
}

pmu_list pmu_list_read(const char *directory)
{
	auto_names name_list names = sysfs_entries(AT_FDCWD, "%s", directory);
	pmu_list pmus = { 0 };

	vector_for_each(name, &names) {
		auto_mem char *line = sysfs_line(AT_FDCWD, "%s/%s/type", directory, *name);
		uint64_t type;

		if (!line || !sysfs_number(line, &type))
			continue;

		struct pmu pmu = { .path = xasprintf("%s/%s", directory, *name), .type = type };

		pmu.name = take(*name);
		pmu.core = !strcmp(pmu.name, "cpu") || read_cpus(&pmu, "cpus");
		/* IBS has a cpumask on some kernels, yet it belongs to each CPU. */
		pmu.uncore = !pmu.core && strncmp(pmu.name, "ibs_", 4) != 0 &&
			     read_cpus(&pmu, "cpumask");
		vector_push(&pmus, pmu);
	}
	return pmus;
}

void pmu_list_deinit(pmu_list *pmus)
{
	vector_for_each(pmu, pmus) {
		free(pmu->name);
		free(pmu->path);
		vector_deinit(&pmu->cpus);
	}
	vector_deinit(pmus);
}

static bool is_instance_of(const char *name, const char *word)
{
	size_t length = strlen(word);
	uint64_t number;

	return !fnmatch(word, name, 0) || (!strncmp(name, word, length) && name[length] == '_' &&
					   parse_unsigned(name + length + 1, &number));
}

bool pmu_matches(const struct pmu *pmu, const char *word)
{
	return is_instance_of(pmu->name, word) ||
	       (starts_with(pmu->name, UNCORE_PREFIX) &&
		is_instance_of(pmu->name + strlen(UNCORE_PREFIX), word));
}

name_list pmu_aliases(const struct pmu *pmu)
{
	auto_names name_list files = sysfs_entries(AT_FDCWD, "%s/events", pmu->path);
	name_list aliases = { 0 };

	vector_for_each(file, &files) {
		if (fnmatch("*.@(scale|unit|per-pkg|snapshot)", *file, FNM_EXTMATCH) != 0)
			vector_push(&aliases, take(*file));
	}
	return aliases;
}

char *pmu_find_alias(const struct pmu *pmu, const char *name)
{
	auto_names name_list aliases = pmu_aliases(pmu);

	vector_for_each(alias, &aliases) {
		if (!strcasecmp(*alias, name))
			return take(*alias);
	}
	return NULL;
}

int config_word(const char *name)
{
	static const char *const words[CONFIG_WORDS] = { "config", "config1", "config2" };

	for (int i = 0; i < CONFIG_WORDS; i++) {
		if (!strcmp(name, words[i]))
			return i;
	}
	return -1;
}

/* "config:0-7,32-35" */
static bool parse_format(char *format, struct format_field *field)
{
	auto_vector cpu_list bits = { 0 };

	*field = (struct format_field){ .word = config_word(strsep(&format, ":")) };
	if (field->word < 0 || !format || !parse_cpu_list(format, &bits))
		return false;
	vector_for_each(bit, &bits) {
		if (*bit >= 64)
			return false;
		field->mask |= 1ULL << *bit;
	}
	return true;
}

static int unknown_term(const struct pmu *pmu, const struct term *term, struct error *err)
{
	auto_names name_list names = sysfs_entries(AT_FDCWD, "%s/format", pmu->path);
	auto_names name_list aliases = pmu_aliases(pmu);
	const char *alias =
		suggest_nearest(term->key, (const char *const *)aliases.items, aliases.size);

	if (alias && !term->value)
		return error_usage(err, "%s has no event '%s': did you mean '%s'?", pmu->name,
				   term->key, alias);
	vector_push(&names, xstrdup("config"));
	vector_push(&names, xstrdup("period"));
	vector_push(&names, xstrdup("name"));

	auto_mem char *advice =
		suggest_advice(term->key, (const char *const *)names.items, names.size);

	return error_usage(err, "%s has no term '%s': %s", pmu->name, term->key, advice);
}

static int set_field(const struct pmu *pmu, const struct term *term, struct encoding *encoding,
		     struct error *err)
{
	struct format_field field = { config_word(term->key), UINT64_MAX };
	auto_mem char *format = sysfs_line(AT_FDCWD, "%s/format/%s", pmu->path, term->key);
	uint64_t value;

	if (format && !parse_format(format, &field))
		return error_usage(err,
				   "the term '%s' of %s lies in %s, which bpfprof cannot set: "
				   "leave it out",
				   term->key, pmu->name, format);
	if (field.word < 0 && !term->value && term->key[0] == 'r' &&
	    sysfs_hexadecimal(term->key + 1, &encoding->config[0]))
		return 0;
	if (field.word < 0)
		return unknown_term(pmu, term, err);
	if (term_number(term, &value, err) < 0)
		return -1;

	uint64_t *word = &encoding->config[field.word];

	*word &= ~field.mask;
	for (uint64_t left = field.mask; left; left &= left - 1, value >>= 1)
		*word |= value & 1 ? left & -left : 0;
	if (value)
		return error_usage(err, "%s=%s is too large for %s: the most is %#" PRIx64,
				   term->key, term->value, pmu->name,
				   UINT64_MAX >> (64 - __builtin_popcountll(field.mask)));
	return 0;
}

static bool has_term(const term_list *terms, const char *key)
{
	vector_for_each(term, terms) {
		if (!strcmp(term->key, key))
			return true;
	}
	return false;
}

static int apply_alias(const struct pmu *pmu, const char *alias, const term_list *given,
		       struct pmu_event *event, struct error *err)
{
	auto_mem char *line = sysfs_line(AT_FDCWD, "%s/events/%s", pmu->path, alias);
	auto_mem char *scale = sysfs_line(AT_FDCWD, "%s/events/%s.scale", pmu->path, alias);
	auto_mem char *unit = sysfs_line(AT_FDCWD, "%s/events/%s.unit", pmu->path, alias);
	auto_terms term_list terms = { 0 };

	if (!line)
		return error_from_errno(err, "cannot read %s/events/%s", pmu->path, alias);
	if (terms_parse(line, &terms, err) < 0)
		return -1;
	event->scale = scale ? strtod(scale, NULL) : 1;
	snprintf(event->unit, sizeof(event->unit), "%s", unit ?: "");

	vector_for_each(term, &terms) {
		if (term->value && !strcmp(term->value, "?")) {
			if (!has_term(given, term->key))
				return error_usage(err, "%s needs a value: write %s/%s,%s=NUMBER/",
						   alias, pmu->name, alias, term->key);
		} else if ((strcmp(term->key, "period") != 0
				    ? set_field(pmu, term, &event->encoding, err)
				    : term_number(term, &event->period, err)) < 0) {
			return -1;
		}
	}
	return 0;
}

/* Both "NAME" and "event=NAME" may be one. */
static char *alias_in(const struct pmu *pmu, const struct term *term)
{
	if (!term->value)
		return pmu_find_alias(pmu, term->key);
	return strcmp(term->key, "event") != 0 ? NULL : pmu_find_alias(pmu, term->value);
}

int pmu_encode(const struct pmu *pmu, const term_list *terms, struct pmu_event *ret,
	       struct error *err)
{
	const struct term *named = NULL;

	*ret = (struct pmu_event){ .encoding.type = pmu->type, .scale = 1 };
	vector_for_each(term, terms) {
		auto_mem char *alias = alias_in(pmu, term);

		if (!alias)
			continue;
		if (named)
			return error_usage(err, "%s/.../ takes one event: write %s/%s/ separately",
					   pmu->name, pmu->name, alias);
		named = term;
		if (apply_alias(pmu, alias, terms, ret, err) < 0)
			return -1;
	}
	vector_for_each(term, terms) {
		if (term != named && set_field(pmu, term, &ret->encoding, err) < 0)
			return -1;
	}
	return 0;
}
