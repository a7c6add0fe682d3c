#include "event/throttle.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* A stop and a restart take 64 bytes, and come once a tick at most: a quarter of a second's worth.
 */
#define DATA_BYTES 16384

struct throttle_ring {
	struct perf_event_mmap_page page;
};

static size_t mapped_bytes(void)
{
	return getpagesize() + MAX(getpagesize(), DATA_BYTES);
}

struct throttle_ring *throttle_ring_map(int fd)
{
	void *ring = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return ring == MAP_FAILED ? NULL : ring;
}

void throttle_ring_unmap(struct throttle_ring *ring)
{
	if (ring)
		munmap(ring, mapped_bytes());
}

/* Records are whole words, so no word wraps around. */
static const void *word_at(const struct perf_event_mmap_page *page, uint64_t position)
{
	return (const char *)page + page->data_offset + position % page->data_size;
}

uint64_t throttle_ring_drain(struct throttle_ring *ring)
{
	if (!ring)
		return 0;

	struct perf_event_mmap_page *page = &ring->page;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), stops = 0;

	for (uint64_t tail = page->data_tail; tail < head;) {
		const struct perf_event_header *header = word_at(page, tail);

		if (header->type == PERF_RECORD_THROTTLE)
			stops++;
		/* The program lets no sample through, so half of what was lost are stops. */
		if (header->type == PERF_RECORD_LOST)
			stops += *(const uint64_t *)word_at(page, tail + 2 * sizeof(uint64_t)) / 2;
		tail += MAX(header->size, sizeof(*header));
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
	return stops;
}
