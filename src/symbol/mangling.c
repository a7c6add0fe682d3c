#include "symbol/mangling.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

#define LIBIBERTY_H /* keeps out its own xmalloc() and ARRAY_SIZE */
#include <libiberty/demangle.h>

/* libiberty refuses longer C++ names, to bound its stack. */
#define MAX_CXX_BYTES (DEMANGLE_RECURSION_LIMIT / 2)

#define RUST_HASH_PREFIX "17h"
#define RUST_HASH_DIGITS 16

typedef int demangling(const char *name, int options, demangle_callbackref callback, void *context);

struct demangled_text {
	size_t size;
	bool is_too_long;
	char text[MAX_DEMANGLED_BYTES];
};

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

static void append(const char *text, size_t size, void *context)
{
	struct demangled_text *output = context;

	output->is_too_long |= size > MAX_DEMANGLED_BYTES - output->size;
	/* An empty Rust identifier comes as NULL. */
	if (size && !output->is_too_long) {
		memcpy(output->text + output->size, text, size);
		output->size += size;
	}
}

static bool run_demangler(demangling *run, const char *name, struct demangled_text *output)
{
	output->size = 0;
	output->is_too_long = false;
	return run(name, 0, append, output) && output->size && !output->is_too_long;
}

char *demangle_unbounded(const char *raw_name)
{
	if (!is_mangled(raw_name) || strnlen(raw_name, MAX_MANGLED_BYTES + 1) > MAX_MANGLED_BYTES)
		return NULL;

	size_t rust_length = raw_name[1] == 'Z' ? legacy_rust_length(raw_name) : 0;
	size_t length = rust_length ?: strcspn(raw_name, ".@");
	auto_mem char *name = xstrndup(raw_name, length);
	struct demangled_text output;

	if (!((rust_length || name[1] == 'R') &&
	      run_demangler(rust_demangle_callback, name, &output))) {
		/* What makes a name long is mostly its parameters, which are not even parsed. */
		if (length > MAX_CXX_BYTES)
			name[MAX_CXX_BYTES] = '\0';
		if (!run_demangler(cplus_demangle_v3_callback, name, &output))
			return NULL;
	}
	char *result = xmalloc(output.size + strlen(raw_name + length) + 1);

	copy_suffix(mempcpy(result, output.text, output.size), raw_name + length);
	return result;
}
