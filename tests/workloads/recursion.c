#include "spin.h"

static KEEP void direct_leaf(void)
{
	SPIN(240);
}
static KEEP void mutual_leaf(void)
{
	SPIN(160);
}

static KEEP void direct(int depth)
{
	if (depth > 1)
		direct(depth - 1);
	else
		direct_leaf();
}

static void pong(int rounds);
static KEEP void ping(int rounds)
{
	pong(rounds);
}

static KEEP void pong(int rounds)
{
	if (rounds > 1)
		ping(rounds - 1);
	else
		mutual_leaf();
}

int main(void)
{
	direct(20);
	ping(10);
	return 0;
}
