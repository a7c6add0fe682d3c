/* usage: chain [MILLISECONDS]. Only `a` works. */
#include "spin.h"
#include <stdlib.h>

static KEEP void a(int ms)
{
	SPIN(ms);
}
static KEEP void b(int ms)
{
	a(ms);
}
static KEEP void c(int ms)
{
	b(ms);
}

int main(int argc, char **argv)
{
	c(argc > 1 ? atoi(argv[1]) : 200);
	return 0;
}
