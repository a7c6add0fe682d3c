/* A library that works while the dynamic loader starts the program. */
#include "spin.h"

static KEEP __attribute__((constructor)) void construct(void)
{
	SPIN(200);
}
