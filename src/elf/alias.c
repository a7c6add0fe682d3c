#include "elf/alias.h"

#include <stdbool.h>
#include <string.h>

#include "base/text.h"
#include "base/vector.h"

/* Keeps the cost of a comparison constant, whatever a file holds. */
#define COMPARED_BYTES 512
#define COMPARED_UNDERSCORES 4

static int leading_underscores(const char *name)
{
	int count = 0;

	while (count < COMPARED_UNDERSCORES && name[count] == '_')
		count++;
	return count;
}

/* It is also called clock_gettime, but so is the function in libc that calls it. */
static bool is_vdso_name(const char *name)
{
	return starts_with(name, "__vdso_");
}

int compare_aliases(const char *a, enum binding a_binding, const char *b, enum binding b_binding)
{
	int order = compare_numbers(a_binding == BINDING_LOCAL, b_binding == BINDING_LOCAL);

	order = order ?: compare_numbers(is_vdso_name(b), is_vdso_name(a));
	/* Underscores come before weakness, because libc's `write` is a weak alias of `__write`. */
	order = order ?: compare_numbers(leading_underscores(a), leading_underscores(b));
	order = order ?: compare_numbers(a_binding, b_binding);
	order = order ?: compare_numbers(strnlen(a, COMPARED_BYTES), strnlen(b, COMPARED_BYTES));
	return order ?: strncmp(a, b, COMPARED_BYTES);
}
