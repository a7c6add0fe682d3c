#include "store/piece.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"

#define DATE_FORMAT "%Y%m%dT%H%M%S"
#define ENDING ".pb.gz"
#define DAMAGED_ENDING ENDING ".damaged"

static const char *const tier_names[] = {
	[TIER_WINDOW] = "window",
	[TIER_MINUTE] = "minute",
	[TIER_TEN_MINUTES] = "tenminutes",
	[TIER_HOUR] = "hour",
};

struct piece_name piece_name(const struct piece *piece)
{
	time_t seconds = piece->span.start_ns / NS_PER_SECOND;
	uint64_t ms = piece->span.start_ns % NS_PER_SECOND / NS_PER_MS;
	uint64_t length_ms = (piece->span.end_ns - piece->span.start_ns) / NS_PER_MS;
	struct piece_name name;
	struct tm date;
	size_t used =
		strftime(name.text, sizeof(name.text), DATE_FORMAT, gmtime_r(&seconds, &date));

	snprintf(name.text + used, sizeof(name.text) - used,
		 ".%03" PRIu64 "Z_%" PRIu64 "ms_%s_%" PRIu64 "-%" PRIu64 "_s%" PRIu64 "_l%" PRIu64
		 "_w%" PRIu64 "%s",
		 ms, length_ms, tier_names[piece->tier], piece->first, piece->last, piece->samples,
		 piece->lost, piece->weight, piece->damaged ? DAMAGED_ENDING : ENDING);
	return name;
}

/* Moves past `prefix` and the number after it. A mismatch leaves `*text` NULL. */
static uint64_t read_field(char **text, const char *prefix)
{
	if (*text && !strncmp(*text, prefix, strlen(prefix)))
		return strtoull(*text + strlen(prefix), text, 10);
	*text = NULL;
	return 0;
}

static enum tier read_tier(char **text)
{
	for (size_t tier = 0; *text && tier < ARRAY_SIZE(tier_names); tier++) {
		size_t length = strlen(tier_names[tier]);

		if (!strncmp(*text, "ms_", 3) && !strncmp(*text + 3, tier_names[tier], length)) {
			*text += 3 + length;
			return tier;
		}
	}
	*text = NULL;
	return TIER_WINDOW;
}

bool piece_parse_name(const char *name, struct piece *piece)
{
	struct tm date = { 0 };
	char *rest = strptime(name, DATE_FORMAT, &date);
	uint64_t ms = read_field(&rest, ".");
	uint64_t length_ms = read_field(&rest, "Z_");

	*piece = (struct piece){ .tier = read_tier(&rest) };
	piece->first = read_field(&rest, "_");
	piece->last = read_field(&rest, "-");
	piece->samples = read_field(&rest, "_s");
	piece->lost = read_field(&rest, "_l");
	piece->weight = read_field(&rest, "_w");
	if (!rest)
		return false;
	piece->damaged = !strcmp(rest, DAMAGED_ENDING);
	piece->span.start_ns = timegm(&date) * NS_PER_SECOND + ms * NS_PER_MS;
	piece->span.end_ns = piece->span.start_ns + length_ms * NS_PER_MS;

	/* Whatever overflowed or was spelled oddly comes back different. */
	return piece->first && piece->first <= piece->last && piece->last < INT64_MAX &&
	       piece->span.start_ns < piece->span.end_ns && piece->span.end_ns <= INT64_MAX &&
	       !strcmp(name, piece_name(piece).text);
}

static int compare_pieces(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	if (a->first != b->first)
		return compare_numbers(a->first, b->first);
	return compare_numbers(b->last, a->last) ?: compare_numbers(b->tier, a->tier);
}

void pieces_sort(piece_list *pieces)
{
	vector_sort(pieces, compare_pieces);
}

uint64_t pieces_bytes(const piece_list *pieces)
{
	uint64_t bytes = 0;

	vector_for_each(piece, pieces)
		bytes += piece->bytes;
	return bytes;
}

struct span pieces_extent(const piece_list *pieces)
{
	struct span whole = { UINT64_MAX, 0 };

	vector_for_each(piece, pieces) {
		whole.start_ns = MIN(whole.start_ns, piece->span.start_ns);
		whole.end_ns = MAX(whole.end_ns, piece->span.end_ns);
	}
	return whole;
}
