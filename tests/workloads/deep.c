/* usage: deep DEPTH [pause] */
#include "spin.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int pauses;

static KEEP void bottom(void)
{
	if (pauses && dprintf(STDOUT_FILENO, "at the bottom\n"))
		pause();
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
	pauses = argc > 2;
	descend(argc > 1 ? atoi(argv[1]) : 400);
	return 0;
}
