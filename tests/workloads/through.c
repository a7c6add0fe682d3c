/*
 * usage: through ROUTINE...
 * For 100 ms each, calls a routine that works and then calls back. Ends with 100 ms of plain code.
 */
#include "spin.h"
#include <dlfcn.h>
#include <err.h>

typedef void routine_fn(void (*callback)(void));

static KEEP void leaf(void)
{
	BURN(100000);
}
static KEEP void outer(routine_fn *routine)
{
	REPEAT_FOR(100, routine(leaf));
}
static KEEP void healthy(void)
{
	SPIN(100);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		routine_fn *routine = dlsym(RTLD_DEFAULT, argv[i]);

		if (!routine)
			errx(1, "%s", dlerror());
		outer(routine);
	}
	healthy();
	return 0;
}
