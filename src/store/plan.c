#include "store/plan.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

#define MINUTE (60 * NS_PER_SECOND)
#define HOUR (60 * MINUTE)

/* Each length divides the next, so a run never crosses the edge of a coarser tier's. */
static const struct {
	uint64_t length_ns, from_age_ns;
} tiers[] = {
	[TIER_MINUTE] = { MINUTE, HOUR },
	[TIER_TEN_MINUTES] = { 10 * MINUTE, 48 * HOUR },
	[TIER_HOUR] = { HOUR, 0 },
};

static uint64_t length_of(struct span span)
{
	return span.end_ns - span.start_ns;
}

/* A window is cut a moment after its boundary, which must not bring it into the next span. */
static uint64_t slack(const struct piece *piece, struct span span)
{
	return MIN(NS_PER_SECOND / 2, MIN(length_of(piece->span), length_of(span)) / 2);
}

static bool reaches_into(const struct piece *piece, struct span span)
{
	uint64_t start = MAX(piece->span.start_ns, span.start_ns);
	uint64_t end = MIN(piece->span.end_ns, span.end_ns);

	return start < end && end - start >= slack(piece, span);
}

static bool lies_within(const struct piece *piece, struct span span)
{
	return piece->span.start_ns + slack(piece, span) > span.start_ns &&
	       piece->span.end_ns < span.end_ns + slack(piece, span);
}

void plan_query(const piece_list *all, struct span span, bool use_sums, piece_list *chosen)
{
	uint64_t settled = 0;

	vector_for_each(piece, all) {
		if (piece->damaged || piece->first <= settled)
			continue;
		if (piece->tier == TIER_HOUR && !(use_sums && lies_within(piece, span)))
			continue;
		settled = piece->last;
		if (reaches_into(piece, span))
			vector_push(chosen, *piece);
	}
}

/*
 * How long ago each piece ended; the caller frees them. A clock that has jumped ahead must not wipe
 * the history, so known jumps are taken out. One that was set back must not keep history for ever,
 * so a piece is at least as old as all that was recorded after it.
 */
static uint64_t *ages_of(const piece_list *all, const struct plan_time *time)
{
	uint64_t *ages = xcalloc(all->size, sizeof(*ages));
	uint64_t recorded_ns = 0, counted_from = UINT64_MAX;
	size_t steps = time->steps.size;
	__int128 now_ns = time->now_ns;

	for (size_t i = all->size; i--;) {
		const struct piece *piece = &all->items[i];

		for (; steps && time->steps.items[steps - 1].window > piece->last; steps--)
			now_ns -= time->steps.items[steps - 1].step_ns;
		if (piece->last >= counted_from) {
			/* It holds the pieces that follow it, and ends with the last of those. */
			size_t last = i;

			while (last + 1 < all->size && all->items[last + 1].first <= piece->last)
				last++;
			ages[i] = ages[last];
			continue;
		}
		ages[i] = MAX(now_ns - piece->span.end_ns, (__int128)recorded_ns);
		recorded_ns += length_of(piece->span);
		counted_from = piece->first;
	}
	return ages;
}

static void move_marked(piece_list *all, const bool *marked, piece_list *dropped)
{
	size_t kept = 0;

	for (size_t i = 0; i < all->size; i++) {
		if (marked[i])
			vector_push(dropped, all->items[i]);
		else
			all->items[kept++] = all->items[i];
	}
	all->size = kept;
}

/* What a crash in the middle of a merge leaves behind. */
static void drop_replaced(piece_list *all, piece_list *dropped)
{
	auto_mem bool *marked = xcalloc(all->size, sizeof(*marked));
	const struct piece *outer = NULL;

	for (size_t i = 0; i < all->size; i++) {
		const struct piece *piece = &all->items[i];

		if (piece->tier == TIER_HOUR || piece->damaged)
			continue;
		marked[i] = outer && piece_holds(outer, piece);
		if (!marked[i])
			outer = piece;
	}
	move_marked(all, marked, dropped);
}

/* A sum goes with the first of its pieces, and before it, so it never holds more than they do. */
static void drop_expired(piece_list *all, const struct plan_time *time, uint64_t retain_ns,
			 piece_list *dropped)
{
	auto_mem uint64_t *ages = ages_of(all, time);
	auto_mem bool *marked = xcalloc(all->size, sizeof(*marked));

	for (size_t i = 0; i + 1 < all->size; i++) {
		bool has_parts = piece_holds(&all->items[i], &all->items[i + 1]);

		marked[i] = ages[has_parts && i + 2 < all->size ? i + 1 : i] > retain_ns;
	}
	move_marked(all, marked, dropped);
}

/* It leaves some room, or every new window would start this again. */
static void drop_oldest(piece_list *all, uint64_t max_bytes, piece_list *dropped)
{
	auto_mem bool *marked = xcalloc(all->size, sizeof(*marked));
	uint64_t bytes = pieces_bytes(all);
	bool after_sum = false;

	if (bytes <= max_bytes)
		return;
	for (size_t i = 0; i + 1 < all->size && (after_sum || bytes > max_bytes - max_bytes / 32);
	     i++) {
		marked[i] = true;
		bytes -= all->items[i].bytes;
		after_sum = all->items[i].tier == TIER_HOUR;
	}
	move_marked(all, marked, dropped);
}

void plan_drops(piece_list *all, const struct plan_time *time, uint64_t retain_ns,
		uint64_t max_bytes, piece_list *dropped)
{
	drop_replaced(all, dropped);
	drop_expired(all, time, retain_ns, dropped);
	drop_oldest(all, max_bytes, dropped);
}

/* By its middle, which stays in the same period however its neighbours are merged into it. */
static uint64_t period_of(const struct piece *piece, enum tier tier)
{
	return (piece->span.start_ns + length_of(piece->span) / 2) / tiers[tier].length_ns;
}

static bool mergeable(const struct piece *piece, enum tier tier)
{
	return piece->tier < tier && !piece->damaged && !piece->newer;
}

static bool follows(const struct piece *before, const struct piece *piece)
{
	return piece->first == before->last + 1 && piece->span.start_ns == before->span.end_ns;
}

/* Never across a gap or a step of the clock, so a piece's name tells just what it covers. */
static bool continues(const struct piece *before, const struct piece *piece, enum tier tier)
{
	return mergeable(piece, tier) && follows(before, piece) &&
	       period_of(piece, tier) == period_of(before, tier);
}

void plan_merges(const piece_list *all, const struct plan_time *time, enum tier tier,
		 run_list *runs)
{
	auto_mem uint64_t *ages = ages_of(all, time);
	const struct piece *pieces = all->items;
	uint64_t summed = 0;

	for (size_t start = 0, end; start < all->size; start = end) {
		bool in_sum = pieces[start].first <= summed;

		end = start + 1;
		if (pieces[start].tier == TIER_HOUR && !pieces[start].damaged)
			summed = pieces[start].last;
		if (!mergeable(&pieces[start], tier) || (tier == TIER_HOUR && in_sum))
			continue;
		/* A run stays on one side of a sum's edge, or the two could not be read together.
		 */
		while (end < all->size && continues(&pieces[end - 1], &pieces[end], tier) &&
		       in_sum == (pieces[end].first <= summed))
			end++;

		bool still_growing = end == all->size;
		bool being_dropped = tier == TIER_HOUR && !start && pieces[start].first > 1;

		if (end - start > 1 && !still_growing && !being_dropped &&
		    ages[end - 1] >= tiers[tier].from_age_ns)
			vector_push(runs, (struct run){ start, end - start });
	}
}

/* The index of the first that starts with this window or a later one. */
static size_t find_first(const piece_list *list, uint64_t first)
{
	size_t low = 0, high = list->size;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (list->items[middle].first < first)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* How many pieces from `start` on hold just what the digest does; 0 if they do not. */
static size_t count_parts(const piece_list *pieces, size_t start, const struct piece *digest)
{
	const struct piece *items = pieces->items;
	size_t last = start;

	if (start == pieces->size || items[start].first != digest->first ||
	    items[start].span.start_ns != digest->span.start_ns)
		return 0;
	while (items[last].last < digest->last && last + 1 < pieces->size &&
	       follows(&items[last], &items[last + 1]))
		last++;
	return items[last].last == digest->last && items[last].span.end_ns == digest->span.end_ns
		       ? last + 1 - start
		       : 0;
}

void plan_with_digests(piece_list *pieces, const piece_list *digests, uint64_t longest_ns)
{
	size_t kept = 0;

	for (size_t start = 0; start < pieces->size;) {
		struct piece chosen = pieces->items[start];
		size_t count = 0;

		for (size_t i = find_first(digests, chosen.first);
		     !count && i < digests->size && digests->items[i].first == chosen.first; i++) {
			if (length_of(digests->items[i].span) <= longest_ns)
				count = count_parts(pieces, start, &digests->items[i]);
			if (count)
				chosen = digests->items[i];
		}
		pieces->items[kept++] = chosen;
		start += count ?: 1;
	}
	pieces->size = kept;
}

static bool has_digest(const piece_list *digests, const struct piece *wanted)
{
	for (size_t i = find_first(digests, wanted->first);
	     i < digests->size && digests->items[i].first == wanted->first; i++) {
		if (digests->items[i].last == wanted->last &&
		    digests->items[i].tier == wanted->tier)
			return true;
	}
	return false;
}

static void find_undigested(const piece_list *pieces, const piece_list *digests, enum tier tier,
			    piece_list *due)
{
	const struct piece *items = pieces->items;

	for (size_t start = 0, end = 1; end < pieces->size; end++) {
		if (follows(&items[end - 1], &items[end]) &&
		    period_of(&items[end - 1], tier) == period_of(&items[end], tier))
			continue;

		struct piece digest = {
			.tier = tier,
			.first = items[start].first,
			.last = items[end - 1].last,
			.span = { items[start].span.start_ns, items[end - 1].span.end_ns },
			.is_digest = true,
		};
		bool being_dropped = !start && digest.first > 1;

		if (!being_dropped && (tier != TIER_MINUTE || end - start > 1) &&
		    !has_digest(digests, &digest))
			vector_push(due, digest);
		start = end;
	}
}

static int compare_urgency(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	return compare_numbers(period_of(b, TIER_HOUR), period_of(a, TIER_HOUR))
		       ?: compare_numbers(a->tier, b->tier)
				  ?: compare_numbers(b->first, a->first);
}

void plan_digests(const piece_list *pieces, const piece_list *digests, piece_list *due)
{
	for (enum tier tier = TIER_MINUTE; tier <= TIER_HOUR; tier++)
		find_undigested(pieces, digests, tier, due);
	vector_sort(due, compare_urgency);
}

void plan_digest_drops(const piece_list *pieces, piece_list *digests, piece_list *dropped)
{
	auto_mem bool *marked = xcalloc(digests->size, sizeof(*marked));

	for (size_t i = 0; i < digests->size; i++) {
		const struct piece *digest = &digests->items[i];

		marked[i] = digest->damaged ||
			    count_parts(pieces, find_first(pieces, digest->first), digest) <
				    (digest->tier == TIER_MINUTE ? 2 : 1);
	}
	move_marked(digests, marked, dropped);
}
