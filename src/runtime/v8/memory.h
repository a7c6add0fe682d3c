/* What the decoders in include/v8/ need to run in user space. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "v8/state.h"

typedef struct v8_memory {
	/* All of the bytes, or false. */
	bool (*read)(const void *source, void *to, size_t size, uint64_t address);
	const void *source;
	const struct v8_layout *layout; /* strings need none */
	struct v8_text text;
	struct v8_query query;
	__u64 object[32];
} v8_memory;

#define V8_FUNCTION static inline
#define masked(index, limit) ((uint64_t)(index) % (limit))

#define v8_is_usable(memory) true
#define v8_layout(memory) ((memory)->layout)
#define v8_object(memory) ((memory)->object)
#define v8_text(memory) (&(memory)->text)
#define v8_query(memory) (&(memory)->query)
#define v8_stream_read(memory, address, word) v8_read(memory, word, sizeof(*(word)), address)

/* A failure leaves zeros, as in BPF. */
static inline bool v8_read(v8_memory *memory, void *to, size_t size, uint64_t address)
{
	if (memory->read(memory->source, to, size, address))
		return true;
	__builtin_memset(to, 0, size);
	return false;
}

static inline void v8_repeat(__u32 count, long (*step)(__u32, v8_memory **), v8_memory *memory)
{
	for (__u32 i = 0; i < count && !step(i, &memory); i++)
		;
}
