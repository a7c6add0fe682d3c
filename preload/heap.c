/*
 * Goes in front of a launched command's allocator. It picks the samples and knows the picked
 * blocks, so that only those meet a probe. It is linked to no C library, to suit glibc and musl.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include "heap_preload.h"

/* Under another name than the headers give it, so that its prototype is ours to choose. */
#define EXPORT(type, name, parameters) EXPORT_EXPANDED(type, name, parameters)
#define EXPORT_EXPANDED(type, name, parameters)                                           \
	__attribute__((visibility("default"))) type own_##name parameters __asm__(#name); \
	type own_##name parameters

#define ANONYMOUS_MAPPING 0x20
#define FAILED_MAPPING ((void *)-1)

#define BUCKET_BITS 14
#define BUCKET_SLOTS 8
#define OVERFLOWED 0x80

#ifdef __x86_64__
#define RETURN_FIRST_ARGUMENT "mov %rdi, %rax\n"
#else
#define RETURN_FIRST_ARGUMENT ""
#endif

/* The kernel emulates a nop, where it would have to single-step another instruction. */
#define PROBE_POINT(name)                                                             \
	__asm__(".pushsection .text\n.globl " name "\n.hidden " name "\n.type " name  \
		", %function\n" name ":\n.cfi_startproc\nnop\n" RETURN_FIRST_ARGUMENT \
		"ret\n.cfi_endproc\n.size " name ", . - " name "\n.popsection\n")

PROBE_POINT(PRELOAD_ALLOCATED);
PROBE_POINT(PRELOAD_RELEASING);
PROBE_POINT(PRELOAD_KEPT);

#pragma GCC visibility push(hidden)
void *report_allocated(void *result, void *block, size_t size) __asm__(PRELOAD_ALLOCATED);
int report_stored(int result, void *block, size_t size) __asm__(PRELOAD_ALLOCATED);
void report_releasing(void *block) __asm__(PRELOAD_RELEASING);
void report_kept(void *block) __asm__(PRELOAD_KEPT);
#pragma GCC visibility pop

static const volatile uint64_t interval = PRELOAD_INTERVAL_MARK;

/* 0 until the thread has drawn a seed. */
static __thread uint64_t random_state;
/* Threads and children reuse addresses, and would all pick alike if those alone were the seed. */
static uint64_t seeds;
/* The allocator's own calls of these functions are no allocations of the program. */
static __thread unsigned int depth;

/* The picked blocks. Once a bucket has overflowed, every block that hashes to it is reported. */
static uint8_t bucket_sizes[1 << BUCKET_BITS];
static void *buckets[1 << BUCKET_BITS][BUCKET_SLOTS];

/* One type serves all: their arguments and results travel in the same registers. */
typedef void *function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define C_FUNCTIONS(X) \
	X(malloc)      \
	X(free)        \
	X(calloc)      \
	X(realloc)     \
	X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(mmap) X(munmap) X(mremap) X(fork)
#define AS_MEMBER(name) function *name;
#define AS_LOOKUP(name) next.name = dlsym(RTLD_NEXT, #name);

static struct {
	C_FUNCTIONS(AS_MEMBER)
} next;

/* The loader allocates before any constructor runs. A lookup that succeeds allocates nothing. */
__attribute__((constructor, noinline)) static void find_next(void)
{
	C_FUNCTIONS(AS_LOOKUP)
}

__attribute__((constructor)) static void seed_process(void)
{
	__atomic_fetch_add(&seeds, (uint64_t)getpid() << 32, __ATOMIC_RELAXED);
}

#define NEXT(name) (__builtin_expect(!next.name, 0) ? find_next() : (void)0, next.name)

#define CALL_NEXT(name, a, b, c, d, e, f)                                               \
	({                                                                              \
		depth++;                                                                \
		void *result_ = NEXT(name)((uintptr_t)(a), b, c, d, (uintptr_t)(e), f); \
		depth--;                                                                \
		result_;                                                                \
	})

static inline size_t bucket_of(const void *block)
{
	return (uintptr_t)block * 0x9e3779b97f4a7c15ULL >> (64 - BUCKET_BITS);
}

static bool replace_in_bucket(size_t bucket, void *old, void *new)
{
	for (int i = 0; i < BUCKET_SLOTS; i++) {
		void *expected = old;

		if (__atomic_load_n(&buckets[bucket][i], __ATOMIC_RELAXED) == old &&
		    __atomic_compare_exchange_n(&buckets[bucket][i], &expected, new, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return true;
	}
	return false;
}

__attribute__((noinline)) static void remember(void *block)
{
	size_t bucket = bucket_of(block);

	if (replace_in_bucket(bucket, NULL, block))
		__atomic_fetch_add(&bucket_sizes[bucket], 1, __ATOMIC_RELAXED);
	else
		__atomic_fetch_or(&bucket_sizes[bucket], OVERFLOWED, __ATOMIC_RELAXED);
}

/* Returns whether the block may have been picked. */
static inline bool release(void *block)
{
	size_t bucket = bucket_of(block);
	uint8_t size = __atomic_load_n(&bucket_sizes[bucket], __ATOMIC_RELAXED);

	if (__builtin_expect(!size, 1) || !block)
		return false;
	if (replace_in_bucket(bucket, block, NULL))
		__atomic_fetch_sub(&bucket_sizes[bucket], 1, __ATOMIC_RELAXED);
	else if (!(size & OVERFLOWED))
		return false;
	report_releasing(block);
	return true;
}

static void keep(void *block)
{
	remember(block);
	report_kept(block);
}

/* The mixer is SplitMix64's. */
__attribute__((noinline)) static uint64_t draw_seed(void)
{
	uint64_t seed = __atomic_add_fetch(&seeds, 0x9e3779b97f4a7c15ULL, __ATOMIC_RELAXED) ^
			(uintptr_t)&random_state;

	seed = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9ULL;
	seed = (seed ^ seed >> 27) * 0x94d049bb133111ebULL;
	return seed ^ seed >> 31;
}

/* Each child starts from a seed of its own. As a tail call, it adds no frame to a stack. */
EXPORT(void *, fork, (void))
{
	__atomic_store_n(&seeds, draw_seed(), __ATOMIC_RELAXED);
	random_state = 0;
	return NEXT(fork)(0, 0, 0, 0, 0, 0);
}

/* With the chance size / interval. */
static inline bool picks(void *block, size_t size)
{
	if (depth || !block)
		return false;

	uint64_t state = random_state ?: draw_seed();

	random_state = state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	if (__builtin_expect((state >> 32) * interval >> 32 >= size, 1))
		return false;
	remember(block);
	return true;
}

/* The report must be a tail call: the stack that it is sampled with starts at its return address.
 */
static inline __attribute__((always_inline)) void *allocated(void *block, size_t size)
{
	return picks(block, size) ? report_allocated(block, block, size) : block;
}

EXPORT(void *, malloc, (size_t size))
{
	return allocated(CALL_NEXT(malloc, size, 0, 0, 0, 0, 0), size);
}

EXPORT(void *, calloc, (size_t count, size_t size))
{
	return allocated(CALL_NEXT(calloc, count, size, 0, 0, 0, 0), count * size);
}

EXPORT(void *, valloc, (size_t size))
{
	return allocated(CALL_NEXT(valloc, size, 0, 0, 0, 0, 0), size);
}

EXPORT(void *, aligned_alloc, (size_t alignment, size_t size))
{
	return allocated(CALL_NEXT(aligned_alloc, alignment, size, 0, 0, 0, 0), size);
}

EXPORT(void *, memalign, (size_t alignment, size_t size))
{
	return allocated(CALL_NEXT(memalign, alignment, size, 0, 0, 0, 0), size);
}

EXPORT(int, posix_memalign, (void **ret, size_t alignment, size_t size))
{
	int code = (intptr_t)CALL_NEXT(posix_memalign, ret, alignment, size, 0, 0, 0);

	if (code || !picks(*ret, size))
		return code;
	return report_stored(0, *ret, size);
}

EXPORT(void, free, (void *block))
{
	release(block);
	CALL_NEXT(free, block, 0, 0, 0, 0, 0);
}

EXPORT(void *, realloc, (void *old, size_t size))
{
	bool was_picked = release(old);
	void *block = CALL_NEXT(realloc, old, size, 0, 0, 0, 0);

	if (was_picked && !block && size)
		keep(old);
	return allocated(block, size);
}

EXPORT(void *, reallocarray, (void *old, size_t count, size_t size))
{
	size_t bytes;

	return own_realloc(old, __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes);
}

EXPORT(void *, mmap, (void *at, size_t size, int access, int flags, int fd, int64_t offset))
{
	void *block = CALL_NEXT(mmap, at, size, access, flags, fd, offset);

	if (block == FAILED_MAPPING || !access || !(flags & ANONYMOUS_MAPPING))
		return block;
	return allocated(block, size);
}

__attribute__((visibility("default"), alias("mmap"))) typeof(own_mmap) own_mmap64 __asm__("mmap64");

EXPORT(int, munmap, (void *block, size_t size))
{
	release(block);
	return (intptr_t)CALL_NEXT(munmap, block, size, 0, 0, 0, 0);
}

/* Only a block that was picked is known to be anonymous. */
EXPORT(void *, mremap, (void *old, size_t old_size, size_t size, int flags, void *at))
{
	bool was_picked = !depth && release(old);
	void *block = CALL_NEXT(mremap, old, old_size, size, flags, at, 0);

	if (!was_picked)
		return block;
	if (block != FAILED_MAPPING)
		return allocated(block, size);
	keep(old);
	return block;
}

struct next_operator {
	function *run; /* NULL where C++ came in by dlopen(), out of our sight */
	bool is_known, calls_malloc;
};

/* Those of libstdc++ call malloc(). An allocator's own do not, and may be replaced by it. */
__attribute__((noinline)) static void find_operator(struct next_operator *found, const char *name)
{
	Dl_info its, allocator;

	depth++;
	found->run = dlsym(RTLD_NEXT, name);
	if (!found->run)
		dlerror();
	found->calls_malloc = found->run && dladdr(found->run, &its) &&
			      dladdr(NEXT(malloc), &allocator) &&
			      its.dli_fbase != allocator.dli_fbase;
	__atomic_store_n(&found->is_known, true, __ATOMIC_RELEASE);
	depth--;
}

/* The real one runs the program's handler, and throws. */
__attribute__((noinline)) static function *operator_for_failure(const char *name)
{
	void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD)
				?: dlopen("libc++.so.1", RTLD_LAZY | RTLD_NOLOAD);

	return library ? dlsym(library, name) : dlsym(RTLD_NEXT, "abort");
}

#define NEXT_OPERATOR(name)                                     \
	static struct next_operator real;                       \
                                                                \
	if (!__atomic_load_n(&real.is_known, __ATOMIC_ACQUIRE)) \
	find_operator(&real, #name)

#define OPERATOR_NEW(name, is_aligned)                                                          \
	EXPORT(void *, name, (size_t size, uintptr_t second, uintptr_t third))                  \
	{                                                                                       \
		NEXT_OPERATOR(name);                                                            \
		if (real.calls_malloc)                                                          \
			return real.run(size, second, third, 0, 0, 0);                          \
                                                                                                \
		void *block = (is_aligned) ? CALL_NEXT(memalign, second, size ?: 1, 0, 0, 0, 0) \
					   : CALL_NEXT(malloc, size ?: 1, 0, 0, 0, 0, 0);       \
                                                                                                \
		if (block)                                                                      \
			return allocated(block, size);                                          \
		return (real.run ?: operator_for_failure(#name))(size, second, third, 0, 0, 0); \
	}

#define OPERATOR_DELETE(name)                                                \
	EXPORT(void, name, (void *block, uintptr_t second, uintptr_t third)) \
	{                                                                    \
		NEXT_OPERATOR(name);                                         \
		if (real.calls_malloc)                                       \
			real.run((uintptr_t)block, second, third, 0, 0, 0);  \
		else                                                         \
			own_free(block);                                     \
	}

#define OPERATORS(new, delete)                                  \
	OPERATOR_NEW(new##m, false)                             \
	OPERATOR_NEW(new##mRKSt9nothrow_t, false)               \
	OPERATOR_NEW(new##mSt11align_val_t, true)               \
	OPERATOR_NEW(new##mSt11align_val_tRKSt9nothrow_t, true) \
	OPERATOR_DELETE(delete##Pv)                             \
	OPERATOR_DELETE(delete##Pvm)                            \
	OPERATOR_DELETE(delete##PvRKSt9nothrow_t)               \
	OPERATOR_DELETE(delete##PvSt11align_val_t)              \
	OPERATOR_DELETE(delete##PvmSt11align_val_t)             \
	OPERATOR_DELETE(delete##PvSt11align_val_tRKSt9nothrow_t)

OPERATORS(_Znw, _Zdl)
OPERATORS(_Zna, _Zda)
