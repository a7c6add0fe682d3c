/* The loaded BPF programs and their maps. */
#pragma once

#include "loader/buffer.h"
#include "rule_store.h"
#include "target/targets.h"

struct sampler_options {
	const event_list *events;
	const struct target_filter *filter;
	size_t sampled_cpus;
	uint64_t max_memory;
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
int sampler_program_fd(const struct sampler *sampler, size_t event);

/* Readable when a program wants a drain now. */
int sampler_doorbell_fd(const struct sampler *sampler);

/* Swaps the buffers and returns the one that was being filled, until sampler_release(). */
struct buffer sampler_drain(struct sampler *sampler);
void sampler_release(struct buffer *buffer);

enum sweep {
	SWEEP_FIRST, /* blocks count from this time on */
	SWEEP_TRY,
	SWEEP_LAST_TRY, /* takes stacks as they are, whole or not */
};

/*
 * Counts the time up to `time_ns` of the threads that are blocked, if any event wants it. Returns
 * how many were left for another try, after a drain.
 */
size_t sampler_sweep(struct sampler *sampler, enum sweep sweep, uint64_t time_ns);

/* Returns once every program that is running now has finished. */
void sampler_wait_for_programs(const struct sampler *sampler);

struct rule_store *sampler_rule_store(const struct sampler *sampler, uint32_t *row_count);

/* The identity that a sample in this file would be given. */
bool sampler_identify(struct sampler *sampler, int fd, struct file_identity *identity);

/* Stops the announcements of a file. */
void sampler_acknowledge_file(struct sampler *sampler, const struct file_identity *identity,
			      uint32_t number, struct runtime_binding interpreter);
/* No sample after the next drain has the file's number. If it runs again it gets a new one. */
void sampler_retire_file(struct sampler *sampler, const struct file_identity *identity);
