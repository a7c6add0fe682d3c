/*
 * Takes bpfprof's arguments, keeps a copy of each buffer that the run drains, and at its end
 * decodes them all again. Prints the samples and the CPU nanoseconds of each such replay.
 */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cli/arguments.h"
#include "collect/decoder.h"

#define REPLAYS 5

/* The linker's --wrap puts these between the collector and the functions that it calls. */
size_t real_decode(const struct decoder *, const struct buffer *) __asm__("__real_decode_buffer");
size_t copy_and_decode(const struct decoder *decoder,
		       const struct buffer *buffer) __asm__("__wrap_decode_buffer");
struct runtime_codes *real_end(struct runtimes *) __asm__("__real_runtimes_end_segment");
struct runtime_codes *
replay_and_end(struct runtimes *runtimes) __asm__("__wrap_runtimes_end_segment");

static struct decoder last_decoder;
static VECTOR(struct buffer) copies;

size_t copy_and_decode(const struct decoder *decoder, const struct buffer *buffer)
{
	struct buffer copy = *buffer;

	copy.bytes = memcpy(xmalloc(buffer->size), buffer->bytes, buffer->size);
	vector_push(&copies, copy);
	last_decoder = *decoder;
	return real_decode(decoder, buffer);
}

/* Into an empty aggregate, so that every frame and stack is as new as it was in the run. */
static void replay(void)
{
	struct decoder decoder = last_decoder;
	struct aggregate aggregate;
	uint64_t samples = 0, start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	aggregate_init(&aggregate);
	decoder.aggregate = &aggregate;
	vector_for_each(copy, &copies)
		real_decode(&decoder, copy);

	uint64_t spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

	vector_for_each(sum, &aggregate.sums)
		samples += sum->count;
	printf("%" PRIu64 " %" PRIu64 "\n", samples, spent_ns);
	aggregate_deinit(&aggregate);
}

struct runtime_codes *replay_and_end(struct runtimes *runtimes)
{
	for (int i = 0; i < REPLAYS; i++)
		replay();
	vector_for_each(copy, &copies)
		free(copy->bytes);
	vector_deinit(&copies);
	return real_end(runtimes);
}

int main(int argc, char **argv)
{
	auto_free(settings) struct settings *settings = settings_new();
	const struct subcommand *subcommand;
	struct error err;

	if (arguments_parse(argc, argv, &subcommand, settings, &err) < 0)
		return fail(&err);
	return subcommand->run(settings);
}
