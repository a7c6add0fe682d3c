#include "profile/slices.h"

#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/search.h"

#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)

/* Rounded up, so that a lone sample lies in its first slice. */
static uint64_t share_before(uint64_t total, const struct profile_slice *slice, uint64_t at)
{
	return ((unsigned __int128)total * (at - slice->first) + slice->length - 1) / slice->length;
}

struct profile_slice slice_part(const struct profile_slice *slice, uint64_t first, uint64_t end)
{
	first = MAX(first, slice->first);
	end = MIN(end, (uint64_t)slice->first + slice->length);
	if (first >= end)
		return (struct profile_slice){ .sample = slice->sample };
	if (end - first == slice->length)
		return *slice;
	return (struct profile_slice){
		.sample = slice->sample,
		.first = first,
		.length = end - first,
		.count = share_before(slice->count, slice, end) -
			 share_before(slice->count, slice, first),
		.weight = share_before(slice->weight, slice, end) -
			  share_before(slice->weight, slice, first),
	};
}

struct profile_slice slice_rescaled(struct profile_slice slice, uint64_t quantum_ns,
				    uint64_t offset_ns, uint64_t new_quantum_ns)
{
	uint64_t start_ns = (slice.first + (offset_ns + quantum_ns / 2) / quantum_ns) * quantum_ns;
	uint64_t end_ns = start_ns + slice.length * quantum_ns;

	slice.first = start_ns / new_quantum_ns;
	slice.length = howmany(end_ns, new_quantum_ns) - slice.first;
	return slice;
}

uint32_t slices_end(const struct profile_slice *slices, size_t count)
{
	uint32_t end = 0;

	for (size_t i = 0; i < count; i++)
		end = MAX(end, slices[i].first + slices[i].length);
	return end;
}

static uint32_t digit_of(const struct profile_slice *slice, size_t field, int shift)
{
	return (*(const uint32_t *)((const char *)slice + field) >> shift) % DIGITS;
}

/* One pass of a radix sort. qsort() would hold up the collector for several times as long. */
static void sort_by_digit(slice_list *list, slice_list *spare, size_t field, int shift)
{
	size_t places[DIGITS] = { 0 };

	vector_for_each(slice, list)
		places[digit_of(slice, field, shift)]++;
	if (places[digit_of(list->items, field, shift)] == list->size)
		return;
	for (size_t digit = 0, start = 0; digit < DIGITS; digit++)
		start += take_leaving(places[digit], start);
	vector_reserve(spare, list->size);
	spare->size = list->size;
	vector_for_each(slice, list)
		spare->items[places[digit_of(slice, field, shift)]++] = *slice;
	*spare = take_leaving(*list, *spare);
}

static void add_up_neighbours(slice_list *list)
{
	struct profile_slice *last = list->items;

	for (size_t i = 1; i < list->size; i++) {
		const struct profile_slice *next = &list->items[i];

		if (next->sample == last->sample && next->first == last->first &&
		    next->length == last->length && next->count <= UINT32_MAX - last->count) {
			last->count += next->count;
			last->weight += next->weight;
		} else {
			*++last = *next;
		}
	}
	list->size = last - list->items + 1;
}

void slices_compact(slice_list *list)
{
	static const size_t fields[] = { offsetof(struct profile_slice, length),
					 offsetof(struct profile_slice, first),
					 offsetof(struct profile_slice, sample) };
	auto_vector slice_list spare = { 0 };

	if (!list->size)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		for (int shift = 0; shift < 32; shift += DIGIT_BITS)
			sort_by_digit(list, &spare, fields[i], shift);
	}
	add_up_neighbours(list);
}

static size_t count_ending_after(const slice_list *list, uint32_t time)
{
	size_t count = 0;

	vector_for_each(slice, list)
		count += slice->first + slice->length > time;
	return count;
}

/* They stay in order. */
static void widen(slice_list *list, uint64_t width, uint64_t until)
{
	vector_for_each(slice, list) {
		uint64_t end = slice->first + slice->length;

		if (slice->first >= until)
			continue;
		slice->first -= slice->first % width;
		slice->length = MAX(end, MIN(roundup(end, width), until)) - slice->first;
	}
	add_up_neighbours(list);
}

void slices_coarsen(slice_list *list, struct slicing *slicing, size_t most)
{
	slices_compact(list);
	if (list->size <= most)
		return;

	uint64_t until = partition_point(time, 0, slices_end(list->items, list->size),
					 count_ending_after(list, time) > most / 2);
	uint64_t width = 2;

	/* Powers of two, so that a slice which is wide already fits in the next width. */
	while (width * slicing->quantum_ns < slicing->coarse_ns)
		width *= 2;
	for (widen(list, width, until); list->size > most && width < until;)
		widen(list, width *= 2, until);
	slicing->coarse_ns = MAX(slicing->coarse_ns, MIN(width, until) * slicing->quantum_ns);
	slicing->coarse_until_ns = MAX(slicing->coarse_until_ns, until * slicing->quantum_ns);
	list->capacity = list->size;
	list->items = xreallocarray(list->items, list->size, sizeof(*list->items));
}
