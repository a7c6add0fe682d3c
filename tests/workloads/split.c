/* A 60/30/10 split. Also the source of the cases that vary only the linking. */
#include "spin.h"
#include <unistd.h>

static KEEP void heavy(void)
{
	SPIN(240);
}
static KEEP void medium(void)
{
	SPIN(120);
}
static KEEP void light(void)
{
	SPIN(40);
}
static KEEP void idle(void)
{
	usleep(120000);
}

static KEEP void outer(void)
{
	medium();
	light();
}

int main(void)
{
	heavy();
	idle();
	outer();
	return 0;
}
