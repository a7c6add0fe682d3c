#include "base/alloc.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
	pthread_mutex_t lock;
	void *start;
	size_t bytes;
	pid_t owner;
	atomic_bool spent;
} reserve = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void (*_Atomic exhaustion_hook)(void);
static _Atomic pid_t hook_owner;

static void unmap_reserve(void)
{
	if (reserve.start)
		munmap(reserve.start, reserve.bytes);
	reserve.start = NULL;
}

void alloc_keep_reserve(size_t bytes)
{
	pthread_mutex_lock(&reserve.lock);
	unmap_reserve();

	/* Writable, so that it counts towards RLIMIT_DATA and the commit limit as the heap does. */
	void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start != MAP_FAILED) {
		madvise(start, bytes, MADV_DONTFORK);
		reserve.start = start;
	}
	reserve.bytes = bytes;
	reserve.owner = getpid();
	reserve.spent = false;
	pthread_mutex_unlock(&reserve.lock);
}

bool alloc_ran_low(void)
{
	return reserve.spent;
}

/* A forked child has no reserve, and may have inherited the lock held. */
static void spend_reserve(void)
{
	if (reserve.owner != getpid())
		return;
	pthread_mutex_lock(&reserve.lock);
	unmap_reserve();
	reserve.spent = true;
	pthread_mutex_unlock(&reserve.lock);
}

void alloc_on_exhaustion(void (*hook)(void))
{
	hook_owner = getpid();
	exhaustion_hook = hook;
}

void *must_have(void *memory)
{
	if (memory)
		return memory;

	void (*hook)(void) = exhaustion_hook;

	if (hook && hook_owner == getpid())
		hook();
	fputs("bpfprof: out of memory\n", stderr);
	_exit(1);
}

/* The second try is made even if another thread has just spent the reserve. */
#define with_reserve(allocation) must_have((allocation) ?: (spend_reserve(), (allocation)))

void *xmalloc(size_t size)
{
	return with_reserve(malloc(size ?: 1));
}

void *xcalloc(size_t count, size_t size)
{
	return with_reserve(calloc(count ?: 1, size ?: 1));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
	return with_reserve(reallocarray(memory, count ?: 1, size ?: 1));
}

char *xstrdup(const char *text)
{
	return with_reserve(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return with_reserve(strndup(text, length));
}

__attribute__((format(printf, 1, 0))) static char *try_format(const char *format, va_list args)
{
	va_list copy;
	char *text;

	va_copy(copy, args);
	int length = vasprintf(&text, format, copy);
	va_end(copy);
	return length < 0 ? NULL : text;
}

char *xasprintf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = with_reserve(try_format(format, args));
	va_end(args);
	return text;
}
