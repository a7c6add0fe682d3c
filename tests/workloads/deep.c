/* usage: deep DEPTH */
#include "spin.h"
#include <stdlib.h>

static KEEP void bottom(void)
{
	SPIN(400);
}

static KEEP void descend(int depth)
{
	char pad[64];

	__asm__ volatile("" : : "r"(pad) : "memory");
	if (depth > 1)
		descend(depth - 1);
	else
		bottom();
}

int main(int argc, char **argv)
{
	descend(argc > 1 ? atoi(argv[1]) : 400);
	return 0;
}
