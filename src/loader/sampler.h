/* The loaded BPF programs and their maps. */
#pragma once

#include "loader/buffer.h"
#include "loader/probe_hooks.h"
#include "target/targets.h"
#include "unwind_table.h"

struct sampler_options {
	const event_list *events;
	const struct target_filter *filter;
	const struct probe_plan *probes; /* or NULL; it must outlive the sampler */
	size_t sampled_cpus;
	uint64_t max_memory;
	uint64_t quantum_ns;
	bool cmdline;
	uint32_t runtimes; /* 1 << kind, for those whose walkers are loaded at once */
	bool keep_idle;
};

struct sampler;

/* Whether this kernel and our privileges allow loading at all. */
int sampler_check_machine(struct error *err);

int sampler_load(const struct sampler_options *options, struct sampler **ret, struct error *err);
void sampler_free(struct sampler *sampler);
DEFINE_AUTO_FREE(sampler)

/* Starts or stops the sampling of tracepoints. The other events' programs go onto their counters.
 */
void sampler_trace(struct sampler *sampler, bool on);
/* Slices of time count from here. Set it while nothing samples. */
void sampler_set_time_origin(struct sampler *sampler, uint64_t time_ns);
int sampler_program_fd(const struct sampler *sampler, size_t event);

/* NULL without a plan. */
struct probe_hooks *sampler_probes(const struct sampler *sampler);

/* Readable when a program wants a drain now. */
int sampler_wakeup_fd(const struct sampler *sampler);

/* Swaps the buffers and returns the one that was being filled, until sampler_release(). */
struct buffer sampler_drain(struct sampler *sampler);
void sampler_release(struct buffer *buffer);

enum off_cpu_flush {
	FLUSH_FIRST, /* blocks count from this time on */
	FLUSH_TRY,
	FLUSH_LAST_TRY, /* takes stacks as they are, whole or not */
};

/*
 * Counts the time up to `time_ns` of the threads that are blocked, if any event wants it. Returns
 * how many were left for another try, after a drain. A failure counts as a lost sample.
 */
int sampler_flush_off_cpu(struct sampler *sampler, enum off_cpu_flush flush, uint64_t time_ns,
			  struct error *err);

/* Returns once every program that is running now has finished. */
void sampler_wait_for_programs(const struct sampler *sampler);

struct unwind_table *sampler_unwind_table(const struct sampler *sampler, uint32_t *row_count);

struct runtime_tables *sampler_runtime_tables(const struct sampler *sampler);

/* Has the walkers of these runtimes loaded, on another thread. Until then their stacks are cut. */
void sampler_want_runtimes(struct sampler *sampler, uint32_t runtimes);
/* Any thread may ask. */
bool sampler_is_loading(struct sampler *sampler);

/* NULL removes it. Returns whether the process has one now. Any thread may call it. */
struct label_source;
bool sampler_set_label_source(struct sampler *sampler, pid_t pid,
			      const struct label_source *source);

/* What the memory budget leaves beside the kernel maps. */
size_t sampler_heap_budget(const struct sampler *sampler);

/* The identity that a sample in this file would be given. */
bool sampler_identify(struct sampler *sampler, int fd, struct file_identity *identity);

/* Stops the reports of a file. */
void sampler_acknowledge_file(struct sampler *sampler, const struct file_identity *identity,
			      uint32_t number, struct runtime_binding runtime, bool is_archive);
/* No sample after the next drain has the file's number. If it runs again it gets a new one. */
void sampler_evict_file(struct sampler *sampler, const struct file_identity *identity);

bool sampler_file_table_is_full(const struct sampler *sampler);
/* A file that was first met while the buffer was full has an entry that we never heard of. */
void sampler_evict_unknown_files(struct sampler *sampler,
				 bool (*is_known)(void *context, uint32_t number), void *context);

struct number_range {
	uint32_t first, count;
};

/* Empty unless the numbers are about to run out. Once no file has these, they can be reused. */
struct number_range sampler_file_numbers_to_free(const struct sampler *sampler);
void sampler_reuse_file_numbers(struct sampler *sampler);
