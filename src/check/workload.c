#include "check/workload.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

#define NOINLINE __attribute__((noinline))
/* Long enough that skid seldom leaves the function, and short enough to mix the callers well. */
#define LOOPS 4000
#define FEW_LOOPS 8
#define SLEEP_NS 100000

/* After a call, this keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")
#define LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"
#define NOPS ".rept 32\nnop\n.endr\n"

extern const char divide_cause[], divide_next[], branch_cause[], branch_next[], store_cause[],
	store_next[];

typedef void step(void);

static _Thread_local uint64_t watched;
static _Thread_local void *page;
static _Thread_local uintptr_t call_returns_to, outer_call_returns_to;

/* Each division waits for the one before, so nearly all the time goes to that instruction. */
static NOINLINE void divide(void)
{
	uint64_t left = LOOPS, value = UINT64_MAX;

#ifdef __x86_64__
	__asm__ volatile("1: mov $1, %%edx\n" LABEL(divide_cause) "div %2\n" LABEL(divide_next) NOPS
			 "dec %0\njnz 1b"
			 : "+r"(left), "+a"(value)
			 : "r"(3UL)
			 : "rdx", "cc");
#else
	__asm__ volatile("1:" LABEL(divide_cause) "udiv %1, %1, %2\n" LABEL(divide_next) NOPS
			 "subs %0, %0, 1\nb.ne 1b"
			 : "+r"(left), "+r"(value)
			 : "r"(1UL)
			 : "cc");
#endif
}

static NOINLINE void branch(void)
{
	uint64_t left = LOOPS;

	/* The no-op before the branch keeps the CPU from fusing it with the subtraction. */
#ifdef __x86_64__
	__asm__ volatile("1:" LABEL(branch_next) NOPS "dec %0\nnop\n" LABEL(branch_cause) "jnz 1b"
			 : "+r"(left)
			 :
			 : "cc");
#else
	__asm__ volatile("1:" LABEL(branch_next) NOPS
			 "subs %0, %0, 1\nnop\n" LABEL(branch_cause) "b.ne 1b"
			 : "+r"(left)
			 :
			 : "cc");
#endif
}

static NOINLINE void store(void *to)
{
#ifdef __x86_64__
	__asm__ volatile(LABEL(store_cause) "movq %0, (%0)\n" LABEL(store_next) "nop"
			 :
			 : "r"(to)
			 : "memory");
#else
	__asm__ volatile(LABEL(store_cause) "str %0, [%0]\n" LABEL(store_next) "nop"
			 :
			 : "r"(to)
			 : "memory");
#endif
}

static void fault(void)
{
	for (int i = 0; i < FEW_LOOPS; i++) {
		madvise(page, 1, MADV_DONTNEED);
		store(page);
	}
}

static void store_watched(void)
{
	store(&watched);
}

static void make_system_calls(void)
{
	for (int i = 0; i < FEW_LOOPS; i++)
		syscall(SYS_getppid);
}

static void sleep_briefly(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = SLEEP_NS }, NULL);
}

static NOINLINE void find_call(void)
{
	call_returns_to = (uintptr_t)__builtin_return_address(0);
}

/* The counts are volatile so that no loop is unrolled, and each call has one address. */
static NOINLINE void heavy(step *work)
{
	outer_call_returns_to = (uintptr_t)__builtin_return_address(0);
	for (volatile int i = 0; i < 3; i++)
		work();
}

static NOINLINE void light(step *work)
{
	outer_call_returns_to = (uintptr_t)__builtin_return_address(0);
	work();
	KEEP_FRAME();
}

static NOINLINE void call_heavy(step *volatile work)
{
	heavy(work);
	KEEP_FRAME();
}

static NOINLINE void call_light(step *volatile work)
{
	light(work);
	KEEP_FRAME();
}

/* Through pointers that it cannot see into, the compiler makes no copies for single callers. */
static void (*volatile const callers[CALLER_COUNT])(step *) = { call_heavy, call_light };

/* The first object is the program. */
static int to_offset(struct dl_phdr_info *object, size_t size __attribute__((unused)),
		     void *context)
{
	uint64_t *address = context;

	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uint64_t into = *address - object->dlpi_addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && into < segment->p_memsz) {
			*address = segment->p_offset + into;
			break;
		}
	}
	return true;
}

static uint64_t offset_of(uint64_t address)
{
	dl_iterate_phdr(to_offset, &address);
	return address;
}

static const struct {
	step *work;
	const char *cause, *next;
} kinds[] = {
	[WORKLOAD_DIVIDE] = { divide, divide_cause, divide_next },
	[WORKLOAD_BRANCH] = { branch, branch_cause, branch_next },
	[WORKLOAD_FAULT] = { fault, store_cause, store_next },
	[WORKLOAD_STORE] = { store_watched, store_cause, store_next },
	[WORKLOAD_SYSCALL] = { make_system_calls, NULL, NULL },
	[WORKLOAD_SLEEP] = { sleep_briefly, NULL, NULL },
};

struct workload_places workload_places(enum workload_kind kind)
{
	struct workload_places places = { .cause = offset_of((uintptr_t)kinds[kind].cause),
					  .next = offset_of((uintptr_t)kinds[kind].next) };

	for (int caller = 0; caller < CALLER_COUNT; caller++) {
		callers[caller](find_call);
		places.calls[caller] = offset_of(call_returns_to - 1);
		places.outer_calls[caller] = offset_of(outer_call_returns_to - 1);
	}
	return places;
}

const void *workload_watched(void)
{
	return &watched;
}

void workload_run(enum workload_kind kind, uint64_t ns)
{
	size_t page_size = getpagesize();
	auto_mem void *own_page = must_have(aligned_alloc(page_size, page_size));

	page = own_page;
	for (uint64_t end = monotonic_ns() + ns; monotonic_ns() < end;) {
		for (int caller = 0; caller < CALLER_COUNT; caller++)
			callers[caller](kinds[kind].work);
	}
	page = NULL;
}
