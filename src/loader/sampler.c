#include "loader/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "loader/sampler_maps.h"

#define PATIENT_SPINS 100000

void sampler_trace(struct sampler *sampler, bool on)
{
	__atomic_store_n(&sampler->control->tracing, on, __ATOMIC_SEQ_CST);
}

void sampler_set_time_origin(struct sampler *sampler, uint64_t time_ns)
{
	__atomic_store_n(&sampler->control->time_origin_ns, time_ns, __ATOMIC_SEQ_CST);
}

int sampler_program_fd(const struct sampler *sampler, size_t event)
{
	return sampler->program_fds[event];
}

int sampler_wakeup_fd(const struct sampler *sampler)
{
	return ring_buffer__epoll_fd(sampler->wakeups);
}

struct unwind_table *sampler_unwind_table(const struct sampler *sampler, uint32_t *row_count)
{
	*row_count = sampler->plan.rule_rows;
	return (struct unwind_table *)sampler->rules.bytes;
}

struct cpu_counters *sampler_counters(const struct sampler *sampler, uint32_t state)
{
	return (struct cpu_counters *)(sampler->cpus.bytes + state * sampler->cpus.value_size);
}

/* The other half of buffer_enter(). It takes microseconds, unless a program was preempted. */
void sampler_wait_for_programs(const struct sampler *sampler)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (uint32_t state = 0; state < sampler->state_count; state++) {
		const __u64 *sequence = &sampler_counters(sampler, state)->sequence;
		uint64_t seen = __atomic_load_n(sequence, __ATOMIC_ACQUIRE);

		for (int spins = 0; seen % 2 && __atomic_load_n(sequence, __ATOMIC_ACQUIRE) == seen;
		     spins++) {
			if (spins > PATIENT_SPINS)
				usleep(50);
		}
	}
}

static struct event_totals collect_totals(struct sampler *sampler, size_t event, int half)
{
	struct event_totals totals = { 0 };

	for (int kind = 0; kind < DROP_KINDS; kind++) {
		totals.drops[kind] = __atomic_exchange_n(&sampler->control->drops[event][kind], 0,
							 __ATOMIC_RELAXED);
		totals.taken += totals.drops[kind];
	}
	for (uint32_t state = 0; state < sampler->state_count; state++) {
		struct event_counters *counters =
			&sampler_counters(sampler, state)->events[event][half];

		event_totals_add(&totals, &(struct event_totals){
						  .period_seen = counters->period_seen,
						  .idle_period = counters->idle_period,
						  .blocked_ns = counters->blocked_ns,
						  .taken = counters->taken,
						  .lost_to_full_buffer = counters->lost,
						  .first_time_ns = counters->first_time_ns,
						  .last_time_ns = counters->last_time_ns,
					  });
		*counters = (struct event_counters){ 0 };
	}
	return totals;
}

struct buffer sampler_drain(struct sampler *sampler)
{
	/* Before the swap, so that a wakeup for the next generation is not swallowed. */
	ring_buffer__consume(sampler->wakeups);

	int half = __atomic_fetch_add(&sampler->control->generation, 1, __ATOMIC_SEQ_CST) % 2;

	sampler_wait_for_programs(sampler);

	__u64 *claimed = &sampler->control->buffers[half].claimed;
	struct buffer buffer = { .bytes = sampler->buffers.bytes +
					  half * sampler->buffers.value_size,
				 .size = MIN(*claimed, sampler->plan.buffer_bytes) };

	for (size_t event = 0; event < sampler->event_count; event++)
		buffer.events[event] = collect_totals(sampler, event, half);
	buffer.has_files = take_leaving(sampler->control->buffers[half].has_files, 0);
	*claimed = 0;
	return buffer;
}

/* The programs count on zeros, and copied stacks must not linger. */
void sampler_release(struct buffer *buffer)
{
	memset(buffer->bytes, 0, buffer->size);
	buffer->size = 0;
}

/* The program writes nothing. The kernel pauses after each million tasks. */
static int visit_all_tasks(struct sampler *sampler)
{
	auto_close int tasks = walkers_open_flush(&sampler->walkers);
	ssize_t size;
	char nothing;

	if (tasks < 0)
		return -1;
	do
		size = read(tasks, &nothing, 1);
	while (size < 0 && (errno == EAGAIN || errno == EINTR));
	return size;
}

int sampler_flush_off_cpu(struct sampler *sampler, enum off_cpu_flush flush, uint64_t time_ns,
			  struct error *err)
{
	const struct sampler_settings *settings = &sampler->walkers.settings;
	struct control *control = sampler->control;

	if (!settings->tracks_blocked)
		return 0;
	control->flush_ns = time_ns;
	control->flush_is_first = flush == FLUSH_FIRST;
	control->flush_is_last = flush == FLUSH_LAST_TRY;
	control->flush_deferred = 0;
	if (visit_all_tasks(sampler) >= 0)
		return MIN(control->flush_deferred, INT_MAX);
	control->drops[settings->blocked_event][DROP_FLUSH_FAILED]++;
	return error_set(
		err, errno,
		"cannot look at the threads that are blocked (%s): raise the limit of open "
		"files, or free some memory",
		strerror(errno));
}

struct runtime_tables *sampler_runtime_tables(const struct sampler *sampler)
{
	return sampler->runtime_tables;
}

void sampler_want_runtimes(struct sampler *sampler, uint32_t runtimes)
{
	walkers_want_runtimes(&sampler->walkers, runtimes);
}

bool sampler_is_loading(struct sampler *sampler)
{
	return walkers_are_loading(&sampler->walkers);
}

size_t sampler_heap_budget(const struct sampler *sampler)
{
	return sampler->plan.heap_bytes;
}

bool sampler_inspect(struct sampler *sampler, const void *address)
{
	struct bpf_test_run_opts run = { .sz = sizeof(run) };

	sampler->inspection->address = (uintptr_t)address;
	return !bpf_prog_test_run_opts(sampler->inspect_fd, &run) && run.retval;
}

/* stat() will not do: on overlayfs and btrfs it disagrees with what a program sees. */
bool sampler_identify(struct sampler *sampler, int fd, struct file_identity *identity)
{
	void *untouched = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	if (untouched == MAP_FAILED)
		return false;

	bool found = sampler_inspect(sampler, untouched);

	*identity = sampler->inspection->file;
	munmap(untouched, 1);
	return found;
}

void sampler_acknowledge_file(struct sampler *sampler, const struct file_identity *identity,
			      uint32_t number, struct runtime_binding runtime, bool is_archive)
{
	struct file_entry entry = { .checked_number = file_check(identity) | number,
				    .acknowledged = true,
				    .is_archive = is_archive,
				    .runtime = runtime };

	bpf_map_update_elem(sampler->files_fd, identity, &entry, BPF_EXIST);
	if (runtime.kind || (is_archive && !identity->member))
		__atomic_fetch_add(&sampler->control->files_changed, 1, __ATOMIC_SEQ_CST);
}

void sampler_evict_file(struct sampler *sampler, const struct file_identity *identity)
{
	bpf_map_delete_elem(sampler->files_fd, identity);
	__atomic_fetch_add(&sampler->control->files_changed, 1, __ATOMIC_SEQ_CST);
}

bool sampler_file_table_is_full(const struct sampler *sampler)
{
	return __atomic_load_n(&sampler->control->files_full, __ATOMIC_RELAXED);
}

void sampler_evict_unknown_files(struct sampler *sampler,
				 bool (*is_known)(void *context, uint32_t number), void *context)
{
	auto_mem struct file_identity *keys = xcalloc(FILE_TABLE_ENTRIES, sizeof(*keys));
	auto_mem struct file_entry *entries = xcalloc(FILE_TABLE_ENTRIES, sizeof(*entries));
	uint32_t count = FILE_TABLE_ENTRIES, position;

	/* It ends with ENOENT, and a count. */
	if (bpf_map_lookup_batch(sampler->files_fd, NULL, &position, keys, entries, &count, NULL) &&
	    errno != ENOENT)
		return;
	for (uint32_t i = 0; i < count; i++) {
		if (!is_known(context, entries[i].checked_number))
			sampler_evict_file(sampler, &keys[i]);
	}
	__atomic_store_n(&sampler->control->files_full, false, __ATOMIC_RELAXED);
}

struct number_range sampler_file_numbers_to_free(const struct sampler *sampler)
{
	uint32_t numbers = sampler->walkers.settings.file_numbers;
	uint64_t limit = sampler->control->files_limit;

	if (__atomic_load_n(&sampler->control->files_seen, __ATOMIC_RELAXED) + numbers / 4 < limit)
		return (struct number_range){ 0 };
	return (struct number_range){ FILE_FIRST + limit % numbers, numbers / 2 };
}

void sampler_reuse_file_numbers(struct sampler *sampler)
{
	__atomic_fetch_add(&sampler->control->files_limit,
			   sampler->walkers.settings.file_numbers / 2, __ATOMIC_SEQ_CST);
}
