/* Names for anonymous code from perf maps and jitdumps: the collector's side. See jit_reader.h. */
#include <errno.h>
#include <signal.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/error.h"
#include "runtime/perf_map/jit_reader.h"

#define SWEEP_INTERVAL_NS NS_PER_SECOND
/* How long one drain may wait for the reader. Past that, code gets a new id and so loses no name.
 */
#define MAX_WAIT_NS (20 * NS_PER_MS)
/* A process is looked at in advance while it is this young, each time that its age has doubled. */
#define YOUTH_NS NS_PER_SECOND
/* All but the first look at its user and its /tmp share this much of the time. */
#define ADVANCE_SHARE 1000
#define ADVANCE_BURST_NS (5 * NS_PER_MS)
#define ADVANCE_MAPPINGS 1024
#define BYTES_PER_VERSION (sizeof(struct jit_version) + 48)

enum freshness {
	FILES_REQUESTED,
	FILES_READ,
	FILES_BEHIND,
};

struct tracked {
	struct jit_source *source;
	bool runs_jit_code;
	enum freshness freshness; /* as of `code_drain` */
	uint64_t code_drain;	  /* the last with anonymous code */
	uint64_t shared_drain;	  /* holds samples of its pid's last bearer too */
	uint64_t gone_drain;	  /* the first in which it was found gone, or 0 */
	uint64_t alive_ns, next_inspection_ns;

	struct jit_batch *batch; /* or NULL; the open segment has the reference */
	struct intern addresses;
	VECTOR(uint32_t) latest; /* the index in the segment of each address */
};

struct version_index {
	struct jit_batch *batch;
	size_t version;
};

struct jit_segment {
	struct perf_maps *maps;
	VECTOR(struct jit_batch *) batches;
	VECTOR(struct version_index) versions;
};

struct perf_maps {
	struct jit_reader reader;
	atomic_uint_least64_t advice_given;

	struct intern pids;
	VECTOR(struct tracked) tracked; /* of `pids` */
	struct tracked nameless;	/* for code whose process is not known */

	uint64_t drain, began_ns, next_sweep_ns;
	struct time_span sampled;
	int64_t spare_wait_ns, spare_advance_ns;
	struct jit_segment open;
};

static void *start(const struct runtime_ops *runtime __attribute__((unused)))
{
	struct perf_maps *maps = xcalloc(1, sizeof(*maps));

	jit_reader_init(&maps->reader);
	maps->pids = INTERN_FIXED(pid_t);
	return maps;
}

static void close_batch(struct tracked *tracked)
{
	tracked->batch = NULL;
	intern_deinit(&tracked->addresses);
	vector_deinit(&tracked->latest);
}

static void stop(void *state)
{
	struct perf_maps *maps = state;

	jit_reader_deinit(&maps->reader);
	vector_for_each(tracked, &maps->tracked)
		jit_source_release(&maps->reader, tracked->source);
	vector_deinit(&maps->tracked);
	intern_deinit(&maps->pids);
	free(maps);
}

static void retire(struct perf_maps *maps, struct tracked *tracked)
{
	if (tracked->runs_jit_code)
		jit_reader_finish(&maps->reader, tracked->source, tracked->batch);
	else
		jit_source_release(&maps->reader, tracked->source);
	close_batch(tracked);
}

static bool is_gone(pid_t pid)
{
	return kill(pid, 0) < 0 && errno == ESRCH;
}

static struct tracked *track(struct perf_maps *maps, pid_t pid)
{
	uint32_t id = intern_add(&maps->pids, &pid, sizeof(pid));

	if (id == maps->tracked.size) {
		struct task_stat stat = { 0 };

		task_stat_of_process(pid, &stat);
		vector_push(&maps->tracked,
			    (struct tracked){ .source = jit_source_new(pid, &stat) });
	}
	return &maps->tracked.items[id];
}

void perf_maps_claim(void *state, pid_t pid)
{
	track(state, pid)->source->process.is_claimed = true;
}

/* Makes `tracked` the process that has the pid now. False if that has exited. */
static bool follow_pid(struct perf_maps *maps, struct tracked *tracked)
{
	struct task_stat now;
	enum jit_fate fate = jit_process_fate(&tracked->source->process, &now);

	if (fate == JIT_REPLACED) {
		struct tracked next = { .source = jit_source_new(tracked->source->process.pid,
								 &now) };
		uint64_t *since_ns = &next.source->process.since_ns;

		if (tracked->runs_jit_code) {
			next.shared_drain = maps->drain;
			*since_ns = MAX(*since_ns, tracked->alive_ns);
		}
		retire(maps, tracked);
		*tracked = next;
	}
	if (fate != JIT_EXITED)
		tracked->alive_ns = maps->began_ns;
	return fate != JIT_EXITED;
}

static bool is_young(const struct perf_maps *maps, const struct tracked *tracked)
{
	return maps->began_ns < tracked->source->process.since_ns + YOUTH_NS;
}

/* By the time that it is seen to run anonymous code, the process may have exited. */
static void notice(void *state, pid_t pid)
{
	struct perf_maps *maps = state;
	uint32_t id;
	bool is_new = !intern_find(&maps->pids, &pid, sizeof(pid), &id);

	if (is_new && is_gone(pid))
		return;

	struct tracked *tracked = track(maps, pid);
	bool has_time = maps->spare_advance_ns > 0;

	if (tracked->runs_jit_code || !is_young(maps, tracked) ||
	    maps->began_ns < tracked->next_inspection_ns || !(is_new || has_time))
		return;

	uint64_t before_ns = monotonic_ns();

	if (is_new || follow_pid(maps, tracked)) {
		struct jit_process *process = &tracked->source->process;

		jit_process_inspect(process, has_time ? ADVANCE_MAPPINGS : 0);
		tracked->next_inspection_ns =
			2 * maps->began_ns - MIN(process->since_ns, maps->began_ns);
	}
	if (has_time)
		maps->spare_advance_ns -= MIN(monotonic_ns() - before_ns, ADVANCE_BURST_NS / 10);
}

static struct tracked *process_of_code(struct perf_maps *maps, pid_t pid)
{
	if (!pid)
		return &maps->nameless;

	struct tracked *tracked = track(maps, pid);

	if (tracked->code_drain != maps->drain) {
		follow_pid(maps, tracked);
		tracked->runs_jit_code = true;
		tracked->code_drain = maps->drain;
		tracked->freshness = jit_reader_request(&maps->reader, tracked->source, maps->drain)
					     ? FILES_REQUESTED
					     : FILES_BEHIND;
	}
	return tracked->shared_drain == maps->drain ? &maps->nameless : tracked;
}

static bool files_are_read(struct perf_maps *maps, struct tracked *tracked)
{
	if (tracked->freshness == FILES_REQUESTED) {
		uint64_t now_ns = monotonic_ns(),
			 deadline_ns = now_ns + MAX(maps->spare_wait_ns, 0);

		tracked->freshness = jit_reader_wait(&maps->reader, tracked->source, deadline_ns)
					     ? FILES_READ
					     : FILES_BEHIND;
		maps->spare_wait_ns -= monotonic_ns() - now_ns;
	}
	return tracked->freshness == FILES_READ;
}

/* Whether the version can take in this drain, and is known to have one name at most even so. */
static bool extend(struct perf_maps *maps, struct tracked *tracked, struct jit_version *version)
{
	struct jit_source *source = tracked->source;
	struct time_span longer = { MIN(version->span.first_ns, maps->sampled.first_ns),
				    MAX(version->span.last_ns, maps->sampled.last_ns) };

	if (version->drain == maps->drain || !source)
		return true;
	if (!files_are_read(maps, tracked) || pthread_mutex_trylock(&source->lock))
		return false;

	struct jit_answer answer = jit_process_find(&source->process, version->address, longer);

	pthread_mutex_unlock(&source->lock);
	if (answer.verdict == JIT_AMBIGUOUS)
		return false;
	version->span = longer;
	version->drain = maps->drain;
	return true;
}

static struct jit_version *version_at(const struct jit_segment *segment, uint32_t index)
{
	struct version_index at = segment->versions.items[index];

	return &at.batch->versions.items[at.version];
}

static uint32_t add_version(struct perf_maps *maps, struct tracked *tracked, uint64_t address)
{
	if (!tracked->batch) {
		tracked->batch = jit_batch_new(tracked->source);
		vector_push(&maps->open.batches, tracked->batch);
	}
	vector_push(&maps->open.versions,
		    (struct version_index){ tracked->batch, tracked->batch->versions.size });
	vector_push(&tracked->batch->versions, (struct jit_version){ .address = address,
								     .span = maps->sampled,
								     .drain = maps->drain });
	return maps->open.versions.size - 1;
}

static uint32_t add(void *state, const struct sampled_code *code)
{
	struct perf_maps *maps = state;
	struct tracked *tracked = process_of_code(maps, code->pid);

	if (code->is_claimed)
		tracked->source->process.is_claimed = true;
	tracked->addresses.key_size = sizeof(code->place);

	uint32_t id = intern_add(&tracked->addresses, &code->place, sizeof(code->place));

	if (id == tracked->latest.size)
		vector_push(&tracked->latest, add_version(maps, tracked, code->place));
	else if (!extend(maps, tracked, version_at(&maps->open, tracked->latest.items[id])))
		tracked->latest.items[id] = add_version(maps, tracked, code->place);
	version_at(&maps->open, tracked->latest.items[id])->uses++;
	return tracked->latest.items[id];
}

/* A process's last samples may come a drain after its end. */
static bool is_finished(const struct perf_maps *maps, struct tracked *tracked)
{
	if (!is_gone(tracked->source->process.pid))
		tracked->gone_drain = 0;
	else if (!tracked->gone_drain)
		tracked->gone_drain = maps->drain;
	return tracked->gone_drain && maps->drain > tracked->gone_drain + 1;
}

static void sweep(struct perf_maps *maps)
{
	size_t kept = 0;

	intern_deinit(&maps->pids);
	vector_for_each(tracked, &maps->tracked) {
		if (is_finished(maps, tracked)) {
			retire(maps, tracked);
			continue;
		}
		if (!tracked->runs_jit_code && !is_young(maps, tracked) && !tracked->gone_drain)
			jit_process_deinit(&tracked->source->process);
		intern_add(&maps->pids, &tracked->source->process.pid, sizeof(pid_t));
		maps->tracked.items[kept++] = *tracked;
	}
	maps->tracked.size = kept;
}

static void begin_drain(void *state, struct time_span sampled)
{
	struct perf_maps *maps = state;
	uint64_t now_ns = monotonic_ns();
	int64_t earned_ns =
		maps->drain ? (now_ns - maps->began_ns) / ADVANCE_SHARE : ADVANCE_BURST_NS;

	maps->spare_advance_ns = MIN(maps->spare_advance_ns + earned_ns, (int64_t)ADVANCE_BURST_NS);
	maps->spare_wait_ns = MAX_WAIT_NS;
	maps->sampled = sampled;
	maps->began_ns = now_ns;
	maps->drain++;
	if (now_ns >= maps->next_sweep_ns) {
		maps->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
		sweep(maps);
	}
}

static size_t segment_bytes(const void *state)
{
	const struct perf_maps *maps = state;

	return maps->open.versions.size * BYTES_PER_VERSION +
	       maps->open.batches.size * sizeof(struct jit_batch);
}

static void *end_segment(void *state)
{
	struct perf_maps *maps = state;
	struct jit_segment *segment = xmalloc(sizeof(*segment));

	*segment = take_leaving(maps->open, (struct jit_segment){ 0 });
	segment->maps = maps;
	vector_for_each(tracked, &maps->tracked)
		close_batch(tracked);
	close_batch(&maps->nameless);
	return segment;
}

static void resolve(void *closed)
{
	struct jit_segment *segment = closed;

	vector_for_each(batch, &segment->batches) {
		jit_batch_name(&segment->maps->reader, *batch);

		const struct jit_advice *advice = &(*batch)->advice;
		uint64_t bit = 1ULL << advice->kind;

		if (advice->text && !(atomic_fetch_or(&segment->maps->advice_given, bit) & bit))
			note("%s", advice->text);
	}
}

static struct runtime_code get(const void *segment, uint32_t index)
{
	const struct jit_version *version = version_at(segment, index);

	return (struct runtime_code){ .object = version->line.function ? "[jit]" : "[anon]",
				      .address = version->address,
				      .start = version->start,
				      .line_count = version->line.function != NULL,
				      .lines = &version->line };
}

static void free_segment(void *closed)
{
	struct jit_segment *segment = closed;

	vector_for_each(batch, &segment->batches)
		jit_batch_release(&segment->maps->reader, *batch);
	vector_deinit(&segment->batches);
	vector_deinit(&segment->versions);
	free(segment);
}

static const struct naming_ops naming = {
	.start = start,
	.stop = stop,
	.begin_drain = begin_drain,
	.notice = notice,
	.add = add,
	.segment_bytes = segment_bytes,
	.end_segment = end_segment,
	.resolve = resolve,
	.get = get,
	.free_segment = free_segment,
};

const struct runtime_ops perf_map_runtime = { .naming = &naming };
