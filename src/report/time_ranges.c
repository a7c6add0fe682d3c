#include "report/time_ranges.h"

#include <math.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"

#define REST "rest"
#define MAX_RANGES 256

/* In nanoseconds, or in shares of the whole. */
struct asked_range {
	double from, to;
	bool is_share;
};

typedef VECTOR(struct asked_range) asked_list;

static bool parse_share(const char **text, double *share)
{
	char *end;

	*share = strtod(*text, &end) / 100;
	if (end == *text || *end != '%' || !(*share >= 0 && *share <= 1))
		return false;
	*text = end + 1;
	return true;
}

/* 10%-20%, or 10%/2 for the second tenth. */
static bool parse_shares(const char *text, asked_list *list)
{
	struct asked_range range = { .is_share = true };
	uint64_t index;

	if (!parse_share(&text, &range.from))
		return false;
	if (*text == '/' && parse_unsigned(text + 1, &index) && index) {
		range.to = range.from * index;
		range.from = range.to - range.from;
	} else if (*text++ != '-' || !parse_share(&text, &range.to) || *text) {
		return false;
	}
	vector_push(list, range);
	return range.from < range.to && range.from < 1;
}

static bool parse_word(char *word, asked_list *list)
{
	char *comma = strchr(word, ',');
	uint64_t from = 0, to = UINT64_MAX;

	if (strchr(word, '%')) {
		for (char *part; (part = strtok_r(word, ",", &word));) {
			if (!parse_shares(part, list))
				return false;
		}
		return true;
	}
	if (!comma)
		return false;
	*comma = '\0';
	if ((*word && !parse_duration(word, &from)) ||
	    (comma[1] && !parse_duration(comma + 1, &to)))
		return false;
	vector_push(list, (struct asked_range){ from, to, false });
	return from < to;
}

/* Spaces part ranges, so "1, 2" is no range. */
static int parse_ranges(const char *text, asked_list *list, struct error *err)
{
	auto_mem char *copy = xstrdup(text);
	bool is_valid = true;

	for (char *rest = copy, *word; is_valid && (word = strtok_r(rest, BLANKS, &rest));)
		is_valid = parse_word(word, list);
	if (!is_valid || !list->size)
		return error_usage(
			err,
			"bad time range '%.100s': give seconds from the start as 1.5,2 or 1.5, or ,2, "
			"or shares as 10%%-20%% or 10%%/2; the earlier first, and several between spaces",
			text);
	if (list->size > MAX_RANGES)
		return error_usage(err, "--time takes at most %d ranges: join some", MAX_RANGES);
	return 0;
}

/* For the caller to free. Without a colon both sides have all of the text. */
static char *text_of_side(const char *text, int side)
{
	const char *colon = strchr(text, ':');

	if (!colon)
		return text_trimmed(text);
	return side ? text_trimmed(colon + 1) : text_trimmed_between(text, colon);
}

int time_ranges_check(const char *text, bool is_diff, struct error *err)
{
	auto_mem char *old = text_of_side(text, 0), *new = text_of_side(text, 1);
	auto_vector asked_list first = { 0 }, second = { 0 };

	if (!is_diff || !strchr(text, ':'))
		return parse_ranges(text, &first, err);
	if (!strcasecmp(old, REST) || !strcasecmp(new, REST))
		return parse_ranges(strcasecmp(old, REST) ? old : new, &first, err);
	return (*old && parse_ranges(old, &first, err) < 0) ||
			       (*new &&parse_ranges(new, &second, err) < 0)
		       ? -1
		       : 0;
}

int time_require_slices(const struct profile *profile, const char *what, struct error *err)
{
	if (profile->slicing.quantum_ns)
		return 0;
	return error_usage(
		err,
		"%s needs to know when samples were taken, and this profile does not: record with "
		"--time-quantum 10ms, and merge only such profiles",
		what);
}

static int earliest_first(const void *left, const void *right)
{
	return compare_numbers(((const struct time_range *)left)->first,
			       ((const struct time_range *)right)->first);
}

/* Each end goes to the nearest boundary of slices, and a short range to the slice of its middle. */
static void to_slices(const struct profile *profile, const asked_list *asked,
		      time_range_list *ranges)
{
	double total = profile_slice_total(profile);
	size_t kept = 0;

	vector_for_each(range, asked) {
		double scale = range->is_share ? total : 1.0 / profile->slicing.quantum_ns;
		double first = round(range->from * scale), end = round(range->to * scale);

		if (first == end) {
			first = floor((range->from + range->to) / 2 * scale);
			end = first + 1;
		}
		if (first < total)
			vector_push(ranges, (struct time_range){ first, fmin(end, total) });
	}
	vector_sort(ranges, earliest_first);
	vector_for_each(range, ranges) {
		if (kept && range->first <= ranges->items[kept - 1].end)
			ranges->items[kept - 1].end = MAX(ranges->items[kept - 1].end, range->end);
		else
			ranges->items[kept++] = *range;
	}
	ranges->size = kept;
}

static void invert(time_range_list *ranges, uint32_t total)
{
	uint32_t from = 0;
	size_t kept = 0;

	vector_push(ranges, (struct time_range){ total, total });
	vector_for_each(range, ranges) {
		struct time_range gap = { take_leaving(from, range->end), range->first };

		if (gap.first < gap.end)
			ranges->items[kept++] = gap;
	}
	ranges->size = kept;
}

static int find_ranges(const struct profile *profile, const char *text, bool is_inverted,
		       time_range_list *ranges, struct error *err)
{
	auto_vector asked_list asked = { 0 };

	if (parse_ranges(text, &asked, err) < 0)
		return -1;
	to_slices(profile, &asked, ranges);
	if (is_inverted)
		invert(ranges, profile_slice_total(profile));
	if (!ranges->size)
		return error_usage(
			err,
			"%s'%.100s' holds none of the profile's %.3f s: --time counts seconds from its start",
			is_inverted ? "the rest beside " : "", text,
			(double)profile_slice_total(profile) * profile->slicing.quantum_ns /
				NS_PER_SECOND);
	return 0;
}

static int view_time(const struct profile *profile, const struct report_options *options,
		     const char *text, bool is_inverted, struct profile **ret, struct error *err)
{
	uint64_t quantum_ns = profile->slicing.quantum_ns;
	auto_vector time_range_list ranges = { 0 };
	struct time_view view = { text ? &ranges : NULL, options->quantum_ns ?: quantum_ns,
				  report_has_key(options, SORT_TIME) };

	if (!text && !view.is_split && !options->quantum_ns)
		return 0;
	if (time_require_slices(profile,
				text		? "--time"
				: view.is_split ? "-s time"
						: "--time-quantum",
				err) < 0 ||
	    (text && find_ranges(profile, text, is_inverted, &ranges, err) < 0))
		return -1;
	if (view.quantum_ns % quantum_ns)
		return error_usage(
			err,
			"the profile has slices of %g ms: give --time-quantum a multiple of that",
			(double)quantum_ns / NS_PER_MS);
	return profile_view_time(profile, &view, ret, err);
}

int report_view_time(const struct profile *profile, const struct report_options *options,
		     struct profile **ret, struct error *err)
{
	return view_time(profile, options, options->time_ranges, false, ret, err);
}

int report_view_time_of_side(const struct profile *profile, const struct report_options *options,
			     int side, struct profile **ret, struct error *err)
{
	auto_mem char *own = text_of_side(options->time_ranges ?: "", side);
	auto_mem char *other = text_of_side(options->time_ranges ?: "", !side);
	bool is_rest = !strcasecmp(own, REST);

	return view_time(profile, options, is_rest ? other : *own ? own : NULL, is_rest, ret, err);
}
