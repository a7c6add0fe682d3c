#include "base/parse.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

#define DIGITS "0123456789"

bool parse_unsigned(const char *text, uint64_t *value)
{
	if (!*text || text[strspn(text, DIGITS)])
		return false;
	errno = 0;
	*value = strtoull(text, NULL, 10);
	return errno == 0;
}

/* Returns what follows the number, or NULL. strtold() alone would take "-1", "nan" and "0x1d". */
static const char *read_decimal(const char *text, long double *number)
{
	size_t length = strspn(text, DIGITS ".");
	auto_mem char *digits = xstrndup(text, length);
	char *end;

	*number = strtold(digits, &end);
	return length && !*end ? text + length : NULL;
}

static bool scale(long double number, uint64_t unit, uint64_t *result)
{
	long double rounded = number * unit + 0.5L;

	if (rounded > INT64_MAX)
		return false;
	*result = rounded;
	return true;
}

bool parse_duration(const char *text, uint64_t *ns)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "", NS_PER_SECOND },
		{ "ns", 1 },
		{ "us", 1000 },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_SECOND },
		{ "m", 60 * NS_PER_SECOND },
		{ "h", 3600 * NS_PER_SECOND },
		{ "d", 86400 * NS_PER_SECOND },
	};
	long double number;
	const char *unit = read_decimal(text, &number);

	for (size_t i = 0; unit && i < ARRAY_SIZE(units); i++) {
		if (!strcmp(unit, units[i].name))
			return scale(number, units[i].ns, ns);
	}
	return false;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "KkMmGgTt";
	long double number;
	const char *unit = read_decimal(text, &number);
	int shift = 0;

	if (!unit)
		return false;

	const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
	if (prefix) {
		shift = 10 * ((prefix - prefixes) / 2 + 1);
		unit += strcasecmp(unit + 1, "iB") ? 1 : 2;
	}
	return (!*unit || !strcasecmp(unit, "B")) && scale(number, 1ULL << shift, bytes);
}

bool parse_cpu_list(const char *text, cpu_list *cpus)
{
	auto_mem char *copy = xstrdup(text);
	bool listed[MAX_CPUS] = { false };

	for (char *rest = copy, *range; (range = strsep(&rest, ","));) {
		const char *start = strsep(&range, "-");
		uint64_t first, last;

		if (!parse_unsigned(start, &first) || !parse_unsigned(range ?: start, &last) ||
		    first > last || last >= MAX_CPUS)
			return false;
		while (first <= last)
			listed[first++] = true;
	}

	vector_for_each(cpu, cpus)
		listed[*cpu] = true;
	cpus->size = 0;
	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		if (listed[cpu])
			vector_push(cpus, cpu);
	}
	return true;
}

static int compare_cpus(const void *a, const void *b)
{
	return compare_numbers(*(const int *)a, *(const int *)b);
}

bool cpu_list_has(const cpu_list *cpus, int cpu)
{
	return cpus->size && bsearch(&cpu, cpus->items, cpus->size, sizeof(cpu), compare_cpus);
}
