#include "loader/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "loader/sampler_maps.h"

#define PATIENT_SPINS 100000

void sampler_trace(struct sampler *sampler, bool on)
{
	__atomic_store_n(&sampler->control->tracing, on, __ATOMIC_SEQ_CST);
}

int sampler_program_fd(const struct sampler *sampler, size_t event)
{
	return sampler->program_fds[event];
}

int sampler_doorbell_fd(const struct sampler *sampler)
{
	return ring_buffer__epoll_fd(sampler->doorbell);
}

struct rule_store *sampler_rule_store(const struct sampler *sampler, uint32_t *row_count)
{
	*row_count = sampler->plan.rule_rows;
	return (struct rule_store *)sampler->rules.bytes;
}

struct cpu_ledger *sampler_ledger(const struct sampler *sampler, uint32_t state)
{
	return (struct cpu_ledger *)(sampler->cpus.bytes + state * sampler->cpus.value_size);
}

/* The other half of buffer_enter(). It takes microseconds, unless a program was preempted. */
void sampler_wait_for_programs(const struct sampler *sampler)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (uint32_t state = 0; state < sampler->state_count; state++) {
		const __u64 *sequence = &sampler_ledger(sampler, state)->sequence;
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

	for (int kind = 0; kind < STRAY_KINDS; kind++) {
		totals.strays[kind] = __atomic_exchange_n(&sampler->control->strays[event][kind], 0,
							  __ATOMIC_RELAXED);
		totals.taken += totals.strays[kind];
	}
	for (uint32_t state = 0; state < sampler->state_count; state++) {
		struct event_ledger *ledger = &sampler_ledger(sampler, state)->events[event][half];

		event_totals_add(&totals, &(struct event_totals){
						  .period_seen = ledger->period_seen,
						  .blocked_ns = ledger->blocked_ns,
						  .taken = ledger->taken,
						  .lost_to_full_buffer = ledger->lost,
						  .first_time_ns = ledger->first_time_ns,
						  .last_time_ns = ledger->last_time_ns,
					  });
		*ledger = (struct event_ledger){ 0 };
	}
	return totals;
}

struct buffer sampler_drain(struct sampler *sampler)
{
	/* Before the swap, so that a ring for the next generation is not swallowed. */
	ring_buffer__consume(sampler->doorbell);

	int half = __atomic_fetch_add(&sampler->control->generation, 1, __ATOMIC_SEQ_CST) % 2;

	sampler_wait_for_programs(sampler);

	__u64 *claimed = &sampler->control->buffers[half].claimed;
	struct buffer buffer = { .bytes = sampler->buffers.bytes +
					  half * sampler->buffers.value_size,
				 .size = MIN(*claimed, sampler->plan.buffer_bytes) };

	for (size_t event = 0; event < sampler->event_count; event++)
		buffer.events[event] = collect_totals(sampler, event, half);
	*claimed = 0;
	return buffer;
}

/* The programs count on zeros, and copied stacks must not linger. */
void sampler_release(struct buffer *buffer)
{
	memset(buffer->bytes, 0, buffer->size);
	buffer->size = 0;
}

size_t sampler_sweep(struct sampler *sampler, enum sweep sweep, uint64_t time_ns)
{
	if (sampler->state_count == sampler->cpu_count + 1)
		return 0;

	auto_close int tasks = bpf_iter_create(sampler->sweep_link_fd);
	struct control *control = sampler->control;
	char nothing;

	control->sweep_ns = time_ns;
	control->sweep_is_first = sweep == SWEEP_FIRST;
	control->sweep_is_last = sweep == SWEEP_LAST_TRY;
	control->sweep_deferred = 0;
	/* The program writes nothing. The kernel pauses after each million tasks. */
	while (read(tasks, &nothing, 1) < 0 && errno == EAGAIN)
		;
	return control->sweep_deferred;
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
			      uint32_t number, struct runtime_binding interpreter)
{
	struct file_entry entry = { .checked_number = file_check(identity) | number,
				    .acknowledged = true,
				    .runtime = interpreter };

	bpf_map_update_elem(sampler->files_fd, identity, &entry, BPF_EXIST);
	if (interpreter.kind)
		__atomic_fetch_add(&sampler->control->files_changed, 1, __ATOMIC_SEQ_CST);
}

void sampler_retire_file(struct sampler *sampler, const struct file_identity *identity)
{
	bpf_map_delete_elem(sampler->files_fd, identity);
	__atomic_fetch_add(&sampler->control->files_changed, 1, __ATOMIC_SEQ_CST);
	__atomic_store_n(&sampler->control->files_full, false, __ATOMIC_RELAXED);
}
