#include "symbol/demangle.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "sandbox/worker.h"

#define BATCH_CPU_NS (50 * NS_PER_MS)
#define BATCH_WAIT_NS (30 * NS_PER_SECOND)
#define BATCH_BYTES (64u << 10)
#define WORKER_MEMORY (64u << 20)
/* For all the names of one demangler. Real ones take some microseconds each. */
#define TOTAL_CPU_NS (500 * NS_PER_MS)
#define MORE_CPU_NS_PER_NAME (NS_PER_MS / 5)

#define OVERHEAD_BYTES_PER_NAME 56

/* A name whose result is awaited. */
struct pending_name {
	const char *raw;
	uint32_t id;
};

static struct worker worker = WORKER_INITIALIZER;
static atomic_flag noted_giving_up = ATOMIC_FLAG_INIT;

/* In the worker. Writes a string for each name, "" if it fails, and then the CPU time taken. */
static void demangle_each(const struct worker_input *input, FILE *out)
{
	const char *name = input->bytes, *end = name + input->size;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (; name < end; name += strlen(name) + 1) {
		auto_mem char *demangled = demangle_unbounded(name);

		fwrite(demangled ?: "", 1, strlen(demangled ?: "") + 1, out);
	}
	fwrite(&(uint64_t){ clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns }, sizeof(uint64_t), 1,
	       out);
}

void demangler_deinit(struct demangler *demangler)
{
	vector_for_each(name, &demangler->names)
		free(*name);
	vector_deinit(&demangler->names);
	intern_deinit(&demangler->digests);
	demangler->bytes = demangler->spent_ns = 0;
}

static void take_reply(struct demangler *demangler, const struct pending_name *names, size_t count,
		       const char *text, const char *end)
{
	for (const struct pending_name *name = names; name < names + count && text < end; name++) {
		size_t size = strnlen(text, end - text);

		if (size && size <= MAX_DEMANGLED_BYTES + MAX_MANGLED_BYTES) {
			demangler->names.items[name->id] = xstrndup(text, size);
			demangler->bytes += size;
		}
		text += size + 1;
	}
}

/* False if one of the names stopped the worker. */
static bool try_batch(struct demangler *demangler, const struct pending_name *names, size_t count)
{
	auto_vector byte_vector request = { 0 }, reply = { 0 };
	uint64_t spent_ns;

	if (demangler->spent_ns > TOTAL_CPU_NS + names->id * MORE_CPU_NS_PER_NAME) {
		if (!atomic_flag_test_and_set(&noted_giving_up))
			note("some C++ or Rust names stay mangled: they take too long to demangle, or the process for that cannot be started");
		return true;
	}
	for (size_t i = 0; i < count; i++) {
		size_t size = strlen(names[i].raw) + 1;

		vector_reserve(&request, request.size + size);
		memcpy(request.items + request.size, names[i].raw, size);
		request.size += size;
	}

	const struct worker_job job = { .run = demangle_each,
					.input = { request.items, request.size, { -1, -1, -1 } },
					.deadline_ns = monotonic_ns() + BATCH_WAIT_NS,
					.cpu_ns = BATCH_CPU_NS,
					.memory_bytes = WORKER_MEMORY,
					.worker = &worker };
	enum worker_result result = worker_run(&job, &reply);

	if (result != WORKER_DONE || reply.size < sizeof(spent_ns)) {
		demangler->spent_ns += result == WORKER_LATE ? BATCH_WAIT_NS : BATCH_CPU_NS;
		return false;
	}

	const char *end = reply.items + reply.size - sizeof(spent_ns);

	memcpy(&spent_ns, end, sizeof(spent_ns));
	demangler->spent_ns += spent_ns;
	take_reply(demangler, names, count, reply.items, end);
	return true;
}

static void demangle_batch(struct demangler *demangler, const struct pending_name *names,
			   size_t count)
{
	if (!count || try_batch(demangler, names, count) || count == 1)
		return;
	for (size_t i = 0; i < count; i++)
		try_batch(demangler, &names[i], 1);
}

/* A digest stands for the name, which its owner has a copy of already. */
static XXH128_hash_t digest_of(const char *raw_name)
{
	return XXH3_128bits_withSeed(raw_name, strnlen(raw_name, MAX_MANGLED_BYTES + 1), hash_seed);
}

void demangler_prepare(struct demangler *demangler, const char *const *raw_names, size_t count)
{
	auto_vector VECTOR(struct pending_name) batch = { 0 };
	size_t batch_bytes = 0;

	demangler->digests.key_size = sizeof(XXH128_hash_t);
	for (size_t i = 0; i < count; i++) {
		const char *raw = raw_names[i];

		if (!is_mangled(raw) || strnlen(raw, MAX_MANGLED_BYTES + 1) > MAX_MANGLED_BYTES)
			continue;

		XXH128_hash_t digest = digest_of(raw);
		uint32_t id = intern_add(&demangler->digests, &digest, sizeof(digest));

		if (id < demangler->names.size)
			continue;
		vector_push(&demangler->names, NULL);
		demangler->bytes += OVERHEAD_BYTES_PER_NAME;
		vector_push(&batch, (struct pending_name){ raw, id });
		batch_bytes += strlen(raw);
		if (batch_bytes >= BATCH_BYTES) {
			demangle_batch(demangler, batch.items, batch.size);
			batch.size = batch_bytes = 0;
		}
	}
	demangle_batch(demangler, batch.items, batch.size);
}

const char *demangler_name(struct demangler *demangler, const char *raw_name)
{
	if (!is_mangled(raw_name))
		return raw_name;

	XXH128_hash_t digest = digest_of(raw_name);
	uint32_t id;

	if (!intern_find(&demangler->digests, &digest, sizeof(digest), &id)) {
		id = demangler->names.size;
		demangler_prepare(demangler, &raw_name, 1);
	}
	return id < demangler->names.size && demangler->names.items[id] ? demangler->names.items[id]
									: raw_name;
}

char *demangle(const char *raw_name)
{
	struct demangler demangler = { 0 };
	const char *name = demangler_name(&demangler, raw_name);
	char *copy = name == raw_name ? NULL : xstrdup(name);

	demangler_deinit(&demangler);
	return copy;
}
