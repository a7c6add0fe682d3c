#include "store/times.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/parse.h"

#define DIGITS "0123456789"
#define DAY_SECONDS 86400

enum reading {
	READ_INSTANT,
	READ_DATE,
	READ_TIME_OF_DAY,
};

/* A time as it was written. Which instant that is may depend on the other end of the span. */
struct written {
	const char *text;
	enum reading reading;
	int64_t instant_ns;
	struct tm clock;
	uint64_t fraction_ns;
	bool has_offset;
	int offset_seconds;
};

static bool skip(const char **text, const char *one_of)
{
	bool found = **text && strchr(one_of, **text);

	*text += found;
	return found;
}

/* Returns -1 unless there are enough digits and the number is at most `max`. */
static int read_number(const char **text, int min_digits, int max_digits, int max)
{
	int number = 0, digits = 0;

	for (; digits < max_digits && isdigit((unsigned char)**text); digits++)
		number = number * 10 + *(*text)++ - '0';
	return digits >= min_digits && number <= max ? number : -1;
}

/* "2026-03-01" or "20260301". */
static bool read_date(const char **text, struct tm *date)
{
	int year = read_number(text, 4, 4, 2200);
	bool dashes = skip(text, "-");
	int month = read_number(text, dashes ? 1 : 2, 2, 12);
	int day = dashes == skip(text, "-") ? read_number(text, dashes ? 1 : 2, 2, 31) : -1;
	struct tm normal = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };

	*date = normal;
	timegm(&normal);
	return year >= 1900 && month > 0 && day > 0 && normal.tm_mday == day;
}

static bool read_offset(const char *text, struct written *time)
{
	text += strspn(text, " ");
	time->has_offset = *text;
	if (!*text || !strcasecmp(text, "Z") || !strcasecmp(text, "UTC"))
		return true;

	int sign = *text == '-' ? -1 : 1;
	int hours = skip(&text, "+-") ? read_number(&text, 2, 2, 23) : -1;
	int minutes = skip(&text, ":") || *text ? read_number(&text, 2, 2, 59) : 0;

	time->offset_seconds = sign * (hours * 3600 + minutes * 60);
	return hours >= 0 && minutes >= 0 && !*text;
}

/* "3:10", "03:10:05.25+01:00" or "031005Z". */
static bool read_clock(const char *text, struct written *time)
{
	struct tm *clock = &time->clock;

	clock->tm_hour = read_number(&text, 1, 2, 24);
	skip(&text, ":");
	clock->tm_min = read_number(&text, 2, 2, 59);
	if (skip(&text, ":") || isdigit((unsigned char)*text)) {
		clock->tm_sec = read_number(&text, 2, 2, 60);
		if (skip(&text, ".,")) {
			for (uint64_t unit = NS_PER_SECOND / 10; isdigit((unsigned char)*text);
			     unit /= 10)
				time->fraction_ns += unit * (*text++ - '0');
		}
	}
	return clock->tm_hour >= 0 && clock->tm_min >= 0 && clock->tm_sec >= 0 &&
	       (clock->tm_hour < 24 || !(clock->tm_min || clock->tm_sec)) &&
	       read_offset(text, time);
}

static struct tm local_date(time_t seconds, int days_later)
{
	struct tm date;

	localtime_r(&seconds, &date);
	return (struct tm){ .tm_year = date.tm_year,
			    .tm_mon = date.tm_mon,
			    .tm_mday = date.tm_mday + days_later };
}

static bool skip_word(const char **text, const char *word)
{
	bool found = !strncasecmp(*text, word, strlen(word));

	*text += found ? strlen(word) : 0;
	return found;
}

static bool read_dated(const char *text, uint64_t now_ns, struct written *time)
{
	if (skip_word(&text, "today"))
		time->clock = local_date(now_ns / NS_PER_SECOND, 0);
	else if (skip_word(&text, "yesterday"))
		time->clock = local_date(now_ns / NS_PER_SECOND, -1);
	else if (!read_date(&text, &time->clock))
		return false;
	time->reading = READ_DATE;
	return !*text || (skip(&text, "Tt ") && read_clock(text + strspn(text, " "), time));
}

/* "1h", "-1h" or "1h ago". A bare number could as well be an hour, a year or a Unix time. */
static bool read_age(const char *text, uint64_t now_ns, struct written *time)
{
	skip(&text, "-");

	size_t length = strcspn(text, " ");
	const char *rest = text + length + strspn(text + length, " ");
	auto_mem char *word = xstrndup(text, length);
	uint64_t age_ns;

	if ((*rest && strcmp(rest, "ago") != 0) || !word[strspn(word, DIGITS ".")] ||
	    !parse_duration(word, &age_ns))
		return false;
	time->instant_ns = (int64_t)now_ns - (int64_t)age_ns;
	return true;
}

static char *trimmed_lower_case(const char *text)
{
	char *copy = xstrdup(text + strspn(text, " \t\r\n"));

	for (size_t i = strlen(copy); i--;) {
		copy[i] = tolower((unsigned char)copy[i]);
		if (!copy[i + 1] && isspace((unsigned char)copy[i]))
			copy[i] = '\0';
	}
	return copy;
}

static int read_time(const char *as_typed, uint64_t now_ns, struct written *time, struct error *err)
{
	auto_mem char *text = trimmed_lower_case(as_typed);
	uint64_t ns = now_ns;

	*time = (struct written){ .text = as_typed };
	if (!strcmp(text, "now") || (*text == '@' && parse_duration(text + 1, &ns))) {
		time->instant_ns = ns;
		return 0;
	}
	if (text[strspn(text, DIGITS)] == ':') {
		time->reading = READ_TIME_OF_DAY;
		if (read_clock(text, time))
			return 0;
	} else if (read_age(text, now_ns, time) || read_dated(text, now_ns, time)) {
		return 0;
	}
	return error_usage(err,
			   "bad time '%s': write 03:10, 1h for an hour ago, 2026-03-01, "
			   "2026-03-01T03:10:00Z, 'yesterday 03:10', @UNIX_SECONDS or now",
			   as_typed);
}

static long offset_at(time_t seconds)
{
	struct tm local;

	return localtime_r(&seconds, &local)->tm_gmtoff;
}

typedef VECTOR(int64_t) instant_list;

/*
 * Appends the instants at which the clock reads so on that date: two when summer time ends. A time
 * that the clock skips stands for the one that it would have been.
 */
static void add_instants(const struct written *time, struct tm date, instant_list *instants)
{
	date.tm_hour = time->clock.tm_hour;
	date.tm_min = time->clock.tm_min;
	date.tm_sec = time->clock.tm_sec;

	time_t as_utc = timegm(&date);
	long before = time->has_offset ? time->offset_seconds : offset_at(as_utc - DAY_SECONDS);
	long after = time->has_offset ? time->offset_seconds : offset_at(as_utc + DAY_SECONDS);
	bool after_fits = after != before && offset_at(as_utc - after) == after;

	if (!after_fits || offset_at(as_utc - before) == before)
		vector_push(instants, (as_utc - before) * NS_PER_SECOND + time->fraction_ns);
	if (after_fits)
		vector_push(instants, (as_utc - after) * NS_PER_SECOND + time->fraction_ns);
}

/* All that it may mean, earliest first. A time of day is tried on the days around `near_ns`. */
static instant_list instants_of(const struct written *time, int64_t near_ns)
{
	instant_list instants = { 0 };

	if (time->reading == READ_INSTANT)
		vector_push(&instants, time->instant_ns);
	else if (time->reading == READ_DATE)
		add_instants(time, time->clock, &instants);
	for (int day = -2; time->reading == READ_TIME_OF_DAY && day <= 2; day++)
		add_instants(time, local_date(near_ns / (int64_t)NS_PER_SECOND, day), &instants);
	return instants;
}

/* These two fall back on the nearest instant on the wrong side. */
static int64_t latest_up_to(const struct written *time, int64_t limit_ns)
{
	auto_vector instant_list instants = instants_of(time, limit_ns);
	int64_t found = INT64_MAX;

	vector_for_each(instant, &instants) {
		if (*instant <= limit_ns || found == INT64_MAX)
			found = *instant;
	}
	return found;
}

static int64_t earliest_after(const struct written *time, int64_t limit_ns)
{
	auto_vector instant_list instants = instants_of(time, limit_ns);
	int64_t found = INT64_MIN;

	vector_for_each(instant, &instants) {
		if (found <= limit_ns)
			found = *instant;
	}
	return found;
}

int span_parse(const char *since, const char *until, uint64_t now_ns, struct span *ret,
	       struct error *err)
{
	struct written from = { .instant_ns = 0 }, to = { .instant_ns = INT64_MAX };
	int64_t start, end;

	tzset();
	if ((since && read_time(since, now_ns, &from, err) < 0) ||
	    (until && read_time(until, now_ns, &to, err) < 0))
		return -1;

	/* A time of day is the last one to have passed, unless the other end asks for another. */
	if (from.reading == READ_TIME_OF_DAY && until && to.reading != READ_TIME_OF_DAY) {
		end = latest_up_to(&to, now_ns);
		start = latest_up_to(&from, end - 1 < (int64_t)now_ns ? end - 1 : (int64_t)now_ns);
	} else {
		start = from.reading == READ_DATE ? earliest_after(&from, INT64_MIN)
						  : latest_up_to(&from, now_ns);
		end = latest_up_to(&to, now_ns);
		if (end <= start || from.reading != READ_INSTANT)
			end = earliest_after(&to, start);
	}
	if (start >= end || end <= 0)
		return error_usage(
			err, "the span from '%s' to '%s' is empty: it must start before it ends",
			since ?: "1970", until ?: "now");
	*ret = (struct span){ start < 0 ? 0 : start, end };
	return 0;
}

int span_parse_range(const char *text, uint64_t now_ns, struct span *ret, struct error *err)
{
	const char *dots = strstr(text, "..");

	if (!dots)
		return error_usage(err,
				   "'%s' is no span: write SINCE..UNTIL, such as 03:10..03:15 "
				   "or 2h..1h",
				   text);

	auto_mem char *since = xstrndup(text, dots - text);

	return span_parse(*since ? since : NULL, dots[2] ? dots + 2 : NULL, now_ns, ret, err);
}

static struct tm nearest_second(uint64_t ns)
{
	time_t seconds = (ns + NS_PER_SECOND / 2) / NS_PER_SECOND;
	struct tm local;

	return *localtime_r(&seconds, &local);
}

struct time_text span_text(struct span span)
{
	struct tm start = nearest_second(span.start_ns), end = nearest_second(span.end_ns);
	bool same_day = start.tm_year == end.tm_year && start.tm_yday == end.tm_yday;
	struct time_text result;
	size_t used =
		strftime(result.text, sizeof(result.text),
			 start.tm_gmtoff == end.tm_gmtoff ? "%F %T to " : "%F %T %z to ", &start);

	strftime(result.text + used, sizeof(result.text) - used, same_day ? "%T %z" : "%F %T %z",
		 &end);
	return result;
}

struct time_text duration_text(uint64_t ns)
{
	static const struct {
		char letter;
		uint64_t seconds;
	} units[] = { { 'd', DAY_SECONDS }, { 'h', 3600 }, { 'm', 60 }, { 's', 1 } };
	uint64_t seconds = (ns + NS_PER_SECOND / 2) / NS_PER_SECOND;
	struct time_text result;
	size_t used = 0;

	if (seconds < 10) {
		snprintf(result.text, sizeof(result.text), "%.2gs", (double)ns / NS_PER_SECOND);
		return result;
	}
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (seconds >= units[i].seconds)
			used += snprintf(result.text + used, sizeof(result.text) - used,
					 "%s%" PRIu64 "%c", used ? " " : "",
					 seconds / units[i].seconds, units[i].letter);
		seconds %= units[i].seconds;
	}
	return result;
}
