/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tells a profiler what each thread is working for, by OpenTelemetry's process and thread contexts.
 * For C and C++ on Linux; there is nothing to link.
 *
 *	enum { TENANT, ROUTE };
 *	static const char *const keys[] = { "tenant", "route" };
 *
 *	bpfprof_publish("checkout", keys, 2);            once, and again in a forked child
 *
 *	struct bpfprof_labels labels;
 *
 *	bpfprof_labels_init(&labels);
 *	bpfprof_labels_set(&labels, TENANT, "acme");
 *	bpfprof_labels_set_span(&labels, trace_id, span_id);
 *	bpfprof_attach(&labels);
 *	...
 *	bpfprof_attach(NULL);                            before `labels` goes out of scope
 *
 * Link a program that will be stripped with -Wl,--export-dynamic-symbol=otel_thread_ctx_v1.
 * Only bpfprof_publish() makes system calls.
 */
#ifndef BPFPROF_LABELS_H
#define BPFPROF_LABELS_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Only one thread may have it attached while it is changed, and that thread must change it. */
struct bpfprof_labels {
	uint8_t trace_id[16], span_id[8];
	uint8_t valid, trace_flags;
	uint16_t size;
	uint8_t attributes[612]; /* each a key's index, a length and a text */
};

/* Weak, so that any number of files may include this. */
__attribute__((weak, visibility("default"))) __thread struct bpfprof_labels *otel_thread_ctx_v1;

/* The profiler interrupts the thread itself, so only the compiler needs a fence. */
static inline void bpfprof_labels_mark_(struct bpfprof_labels *labels, uint8_t valid)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	*(volatile uint8_t *)&labels->valid = valid;
	__asm__ volatile("" : : "r"(labels) : "memory");
}

static inline void bpfprof_labels_init(struct bpfprof_labels *labels)
{
	bpfprof_labels_mark_(labels, 0);
	memset(labels, 0, offsetof(struct bpfprof_labels, attributes));
	bpfprof_labels_mark_(labels, 1);
}

/* Zeros mean no span. */
static inline void bpfprof_labels_set_span(struct bpfprof_labels *labels,
					   const uint8_t trace_id[16], const uint8_t span_id[8])
{
	bpfprof_labels_mark_(labels, 0);
	memcpy(labels->trace_id, trace_id, sizeof(labels->trace_id));
	memcpy(labels->span_id, span_id, sizeof(labels->span_id));
	bpfprof_labels_mark_(labels, 1);
}

/*
 * `key` is an index into the published keys. A value of NULL removes the label. Returns -1, with
 * the label removed, if the value has more than 255 bytes or there is no room for it.
 */
static inline int bpfprof_labels_set(struct bpfprof_labels *labels, uint8_t key, const char *value)
{
	size_t length = value ? strlen(value) : 0, at = 0;
	uint8_t *bytes = labels->attributes;
	int fits;

	bpfprof_labels_mark_(labels, 0);
	while (at < labels->size && bytes[at] != key)
		at += 2U + bytes[at + 1];
	if (at < labels->size) {
		size_t next = at + 2U + bytes[at + 1];

		memmove(bytes + at, bytes + next, labels->size - next);
		labels->size = (uint16_t)(labels->size - (next - at));
	}
	fits = length <= UINT8_MAX && labels->size + 2U + length <= sizeof(labels->attributes);
	if (length && fits) {
		bytes[labels->size] = key;
		bytes[labels->size + 1] = (uint8_t)length;
		/* NOLINTNEXTLINE(bugprone-not-null-terminated-result): it has a length */
		memcpy(bytes + labels->size + 2, value, length);
		labels->size = (uint16_t)(labels->size + 2U + length);
	}
	bpfprof_labels_mark_(labels, 1);
	return fits || !length ? 0 : -1;
}

/* Gives this thread's samples these labels, or none for NULL. Returns those that it had. */
static inline struct bpfprof_labels *bpfprof_attach(struct bpfprof_labels *labels)
{
	struct bpfprof_labels *previous = otel_thread_ctx_v1;

	__asm__ volatile("" : : "r"(labels) : "memory");
	otel_thread_ctx_v1 = labels;
	__asm__ volatile("" : : : "memory");
	return previous;
}

/* Protobuf, written backwards: puts a field's tag and length before the bytes from `at` to `end`.
 */
static inline uint8_t *bpfprof_field_(uint8_t *at, const uint8_t *end, int field)
{
	size_t size = (size_t)(end - at);
	int shift = size >> 14 ? 14 : size >> 7 ? 7 : 0;

	for (*--at = (uint8_t)(size >> shift); shift;)
		*--at = (uint8_t)(size >> (shift -= 7) | 0x80);
	*--at = (uint8_t)(field << 3 | 2);
	return at;
}

static inline uint8_t *bpfprof_text_(uint8_t *end, const char *text)
{
	size_t length = strlen(text);

	/* NOLINTNEXTLINE(bugprone-not-null-terminated-result): it gets a length */
	return bpfprof_field_((uint8_t *)memcpy(end - length, text, length), end, 1);
}

/* Makes a KeyValue of the value from `at` to `end`. */
static inline uint8_t *bpfprof_attribute_(uint8_t *at, uint8_t *end, int field, const char *key)
{
	return bpfprof_field_(bpfprof_text_(bpfprof_field_(at, end, 2), key), end, field);
}

static inline uint8_t *bpfprof_payload_(uint8_t *end, const char *service, const char *const *keys,
					size_t key_count)
{
	uint8_t *at = end;

	while (key_count--)
		at = bpfprof_field_(bpfprof_text_(at, keys[key_count]), at, 1);
	end = bpfprof_attribute_(bpfprof_field_(at, end, 5), end, 2,
				 "threadlocal.attribute_key_map");
	end = bpfprof_attribute_(bpfprof_text_(end, "tlsdesc_v1_dev"), end, 2,
				 "threadlocal.schema_version");
	return bpfprof_field_(
		bpfprof_attribute_(bpfprof_text_(end, service), end, 1, "service.name"), end, 1);
}

/* Names the service, and up to 256 keys of up to 255 bytes. Returns 0, or -1 with errno set. */
static inline int bpfprof_publish(const char *service, const char *const *keys, size_t key_count)
{
	struct header {
		char signature[8];
		uint32_t version, payload_size;
		uint64_t published_ns, payload;
	} * header;
	size_t size = 512, longest = strlen(service);
	struct timespec now;

	for (size_t i = 0; i < key_count; i++) {
		size += strlen(keys[i]) + 8;
		longest = strlen(keys[i]) > longest ? strlen(keys[i]) : longest;
	}
	if (key_count > 256 || longest > 255) {
		errno = EINVAL;
		return -1;
	}

	/* 1 is MFD_CLOEXEC, whose header musl's compilers may lack. */
	int fd = (int)syscall(SYS_memfd_create, "OTEL_CTX", 1U);
	void *start = fd < 0 || ftruncate(fd, (off_t)size)
			      ? MAP_FAILED
			      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

	if (fd >= 0)
		close(fd);
	if (start == MAP_FAILED || madvise(start, size, MADV_DONTFORK) ||
	    clock_gettime(CLOCK_BOOTTIME, &now))
		return -1;

	uint8_t *end = (uint8_t *)start + size,
		*payload = bpfprof_payload_(end, service, keys, key_count);

	header = (struct header *)start;
	memcpy(header->signature, "OTEL_CTX", sizeof(header->signature));
	header->version = 2;
	header->payload_size = (uint32_t)(end - payload);
	header->payload = (uintptr_t)payload;
	__atomic_store_n(&header->published_ns,
			 (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
			 __ATOMIC_RELEASE);
#ifdef PR_SET_VMA
	/* It fails for a file's mapping, but other profilers watch for the call. */
	prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, start, size, "OTEL_CTX");
#endif
	return 0;
}

#ifdef __cplusplus
}
#endif
#endif
