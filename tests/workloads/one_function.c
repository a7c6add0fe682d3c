/* Built many times with one layout and another name for WORK. Ends by executing its arguments. */
#include "spin.h"
#include <unistd.h>

#ifndef WORK
#define WORK work
#endif
#ifndef MS
#define MS 200
#endif

/* GNU ld's build id ignores symbol names. __func__ makes the builds differ. */
static const char *volatile name;

static KEEP void WORK(void)
{
	name = __func__;
	SPIN(MS);
}

int main(int argc, char **argv)
{
	WORK();
	return argc > 1 ? execv(argv[1], argv + 1) : 0;
}
