#include "symbol/demangle.h"

#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#define LIBIBERTY_H /* keeps out its own xmalloc() and ARRAY_SIZE */
#include <libiberty/demangle.h>

#define MAX_MANGLED_BYTES 16384
#define MAX_DEMANGLED_BYTES 16384
/* libiberty refuses longer C++ names, to bound its stack. */
#define MAX_CXX_BYTES (DEMANGLE_RECURSION_LIMIT / 2)
#define MAX_CPU_NS (20 * NS_PER_MS)
/* For all the names of one demangler. Real ones take some microseconds each. */
#define TOTAL_CPU_NS (500 * NS_PER_MS)
#define MORE_CPU_NS_PER_NAME (NS_PER_MS / 5)
#define TIMEOUT_SIGNAL SIGRTMAX

#define RUST_HASH_PREFIX "17h"
#define RUST_HASH_DIGITS 16

typedef int demangling(const char *name, int options, demangle_callbackref callback, void *context);

struct output {
	size_t size;
	char text[MAX_DEMANGLED_BYTES + 1];
};

/* From the linker: the bounds of our own code, which includes libiberty. */
extern const char __executable_start[], etext[];

/* The demanglers keep their state on the stack, so it is safe to jump out of them. */
static __thread sigjmp_buf *volatile way_out;

static void give_up(int signal_number __attribute__((unused)),
		    siginfo_t *info __attribute__((unused)), void *context)
{
	const mcontext_t *registers = &((const ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
	uintptr_t interrupted = registers->gregs[REG_RIP];
#else
	uintptr_t interrupted = registers->pc;
#endif

	/* Never out of libc, which may be in malloc() for a Unicode name. The timer repeats. */
	if (way_out && interrupted >= (uintptr_t)__executable_start &&
	    interrupted < (uintptr_t)etext)
		siglongjmp(*way_out, 1);
}

static void append(const char *text, size_t size, void *context)
{
	struct output *output = context;

	if (size > MAX_DEMANGLED_BYTES - output->size)
		siglongjmp(*way_out, 1);
	/* An empty Rust identifier comes as NULL. */
	if (size)
		memcpy(output->text + output->size, text, size);
	output->size += size;
	output->text[output->size] = '\0';
}

static bool run_until_given_up(demangling *run, const char *name, struct output *output)
{
	sigjmp_buf here;

	if (sigsetjmp(here, false)) {
		way_out = NULL;
		return false;
	}
	way_out = &here;
	output->size = 0;

	bool done = run(name, 0, append, output);

	way_out = NULL;
	return done && output->size;
}

/*
 * A name of a hundred bytes can keep either demangler busy for years without any output (a pack
 * expansion over nested substitutions; a binder of 2^60 lifetimes), so only a timer can stop them.
 */
static bool run_bounded(demangling *run, const char *name, struct output *output)
{
	struct sigaction action = { .sa_sigaction = give_up,
				    .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMEOUT_SIGNAL };
	struct itimerspec limit = { .it_value.tv_nsec = MAX_CPU_NS,
				    .it_interval.tv_nsec = NS_PER_MS };
	sigset_t timeout, blocked;
	timer_t timer;

	event._sigev_un._tid = gettid();
	if (sigaction(TIMEOUT_SIGNAL, &action, NULL) < 0 ||
	    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
		return false;
	sigemptyset(&timeout);
	sigaddset(&timeout, TIMEOUT_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &timeout, &blocked);
	timer_settime(timer, 0, &limit, NULL);

	bool done = run_until_given_up(run, name, output);

	timer_delete(timer);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	return done;
}

/* Rust's older mangling looks like C++, but ends in a hash and may have dots before that. */
static size_t legacy_rust_length(const char *name)
{
	for (const char *at = name; (at = strstr(at, RUST_HASH_PREFIX)); at++) {
		const char *digits = at + strlen(RUST_HASH_PREFIX),
			   *end = digits + RUST_HASH_DIGITS;

		if (strspn(digits, "0123456789abcdef") == RUST_HASH_DIGITS && end[0] == 'E' &&
		    strchr(".@", end[1]))
			return end + 1 - name;
	}
	return 0;
}

/* Keeps ".cold", ".isra.0" and "@plt", but not the numbers that change with every build. */
static void copy_suffix(char *to, const char *suffix)
{
	static const char *const hashes[] = { ".llvm.", ".__uniq." };

	while (*suffix) {
		const char *before = suffix;

		for (size_t i = 0; i < ARRAY_SIZE(hashes); i++) {
			if (starts_with(suffix, hashes[i])) {
				suffix += strlen(hashes[i]);
				suffix += strspn(suffix, "0123456789ABCDEF");
			}
		}
		if (suffix == before)
			*to++ = *suffix++;
	}
	*to = '\0';
}

bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

char *demangle(const char *raw_name)
{
	if (!is_mangled(raw_name) || strnlen(raw_name, MAX_MANGLED_BYTES + 1) > MAX_MANGLED_BYTES)
		return NULL;

	size_t rust_length = raw_name[1] == 'Z' ? legacy_rust_length(raw_name) : 0;
	size_t length = rust_length ?: strcspn(raw_name, ".@");
	auto_mem char *name = xstrndup(raw_name, length);
	struct output output;

	if (!((rust_length || name[1] == 'R') &&
	      run_bounded(rust_demangle_callback, name, &output))) {
		/* What makes a name long is mostly its parameters, which are not even parsed. */
		if (length > MAX_CXX_BYTES)
			name[MAX_CXX_BYTES] = '\0';
		if (!run_bounded(cplus_demangle_v3_callback, name, &output))
			return NULL;
	}
	char *result = xmalloc(output.size + strlen(raw_name + length) + 1);

	copy_suffix(mempcpy(result, output.text, output.size), raw_name + length);
	return result;
}

void demangler_deinit(struct demangler *demangler)
{
	vector_for_each(name, &demangler->names)
		free(*name);
	vector_deinit(&demangler->names);
	intern_deinit(&demangler->raw_names);
	demangler->bytes = demangler->spent_ns = 0;
}

static char *demangle_within_total(struct demangler *demangler, const char *raw_name)
{
	if (demangler->spent_ns > TOTAL_CPU_NS + demangler->names.size * MORE_CPU_NS_PER_NAME)
		return NULL;

	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	char *name = demangle(raw_name);

	demangler->spent_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	return name;
}

const char *demangler_name(struct demangler *demangler, const char *raw_name)
{
	if (!is_mangled(raw_name))
		return raw_name;

	uint32_t id = intern_add_string(&demangler->raw_names, raw_name);

	if (id == demangler->names.size) {
		char *name = demangle_within_total(demangler, raw_name);

		vector_push(&demangler->names, name);
		demangler->bytes += strlen(raw_name) + strlen(name ?: "") + 4 * sizeof(size_t);
	}
	return demangler->names.items[id] ?: raw_name;
}
