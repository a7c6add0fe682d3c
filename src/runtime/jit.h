/* The old entry points for JIT code, over runtime.h. */
#pragma once

#include "base/alloc.h"
#include "runtime/jit_file.h"

struct jit_name {
	const char *function;
	uint64_t start;
};

struct jit {
	struct runtimes *runtimes;
	struct runtime_codes *codes;
};

static inline struct jit *jit_new(void)
{
	struct jit *jit = xcalloc(1, sizeof(*jit));

	jit->runtimes = runtimes_new(NULL);
	return jit;
}

static inline void jit_free(struct jit *jit)
{
	if (!jit)
		return;
	runtime_codes_free(jit->codes);
	runtimes_free(jit->runtimes);
	free(jit);
}

static inline void jit_begin_drain(struct jit *jit, struct time_span sampled)
{
	runtime_codes_free(take(jit->codes));
	runtimes_begin_drain(jit->runtimes, NULL, sampled.first_ns, sampled.last_ns);
}

static inline void jit_notice(struct jit *jit, pid_t pid)
{
	runtimes_notice(jit->runtimes, pid);
}

static inline uint32_t jit_owner(struct jit *jit, pid_t pid, uint64_t address)
{
	return runtimes_code(jit->runtimes, pid, FRAME_ANONYMOUS + address);
}

static inline void jit_settle(struct jit *jit)
{
	if (jit->codes)
		return;
	jit->codes = runtimes_end_segment(jit->runtimes);
	runtime_codes_resolve(jit->codes);
}

static inline struct jit_name jit_name(const struct jit *jit, uint32_t owner)
{
	struct runtime_code code = runtime_codes_get(jit->codes, owner);

	return (struct jit_name){ code.lines->function, code.start };
}
